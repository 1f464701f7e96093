"""Custom payloads: templates, and the escaping that keeps a value from changing a document's structure."""
