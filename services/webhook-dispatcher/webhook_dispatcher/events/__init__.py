"""What happened: the catalog, the intake, and the variables of an event."""
