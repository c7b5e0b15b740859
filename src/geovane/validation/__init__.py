"""What a row may see of other rows, the splitters, and the cross-validation loop."""
