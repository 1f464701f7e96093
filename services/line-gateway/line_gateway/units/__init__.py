"""The storage of units' records, and the check that a unit may be used."""
