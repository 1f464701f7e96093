"""Shared tablets: their enrolment, who operates each, and what a locked one shows."""
