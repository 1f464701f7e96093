"""Prunes the production log, and watches the size of the database."""
