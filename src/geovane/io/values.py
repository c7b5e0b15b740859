from geovane._core.inputs.cell_types import find_types as find_types
from geovane._core.inputs.cell_types import is_text as is_text
