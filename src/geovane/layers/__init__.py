"""What lies around the rows: vector objects and rasters."""
