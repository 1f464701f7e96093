"""What every kind of connection to an ERP has in common."""
