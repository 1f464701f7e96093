"""People, machines' bot accounts, their roles and their tokens."""
