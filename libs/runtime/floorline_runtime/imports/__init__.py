"""What the imports from a spreadsheet's CSV share: reading the sheet and its cells, and the preview."""
