"""Routes' HTTP API and storage."""
