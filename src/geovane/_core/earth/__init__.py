"""Coordinate systems, metres on the ground, cells, and the index of points."""
