"""What a row may see of other rows, the splitters, and the cross-validation loop."""

from geovane.validation.recognition import part_of_table

__all__ = ["part_of_table"]
