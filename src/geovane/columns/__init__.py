"""A table's other columns as features."""
