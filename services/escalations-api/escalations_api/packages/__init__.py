"""Boxes and pallets: what is packed in them, and the calls that change it."""
