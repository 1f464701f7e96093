"""Runs the script that connects a company's ERP, for outbox-sender and for the editor."""
