"""Lines: their files, and who may see them."""
