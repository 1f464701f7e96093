"""The scripts that come with Floorline, as starting points for a company's own."""
