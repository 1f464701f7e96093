"""A company's set-up as a folder of files, for `floorline export` and `floorline apply`."""
