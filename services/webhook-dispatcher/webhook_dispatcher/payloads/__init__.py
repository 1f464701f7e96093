"""Custom payloads: templates, and the formatters that keep each value in its place."""
