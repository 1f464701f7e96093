"""The floorline command and the local stack."""
