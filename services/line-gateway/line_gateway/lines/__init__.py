"""Lines' HTTP API and storage, and the mounted folder of line files."""
