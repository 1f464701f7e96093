"""The inbox of escalations, with accounts, traceability reports and the dashboard."""
