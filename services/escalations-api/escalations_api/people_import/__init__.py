"""The import of people from a spreadsheet's CSV."""
