"""Companies, accounts, roles and tokens: the one schema that every service reads."""
