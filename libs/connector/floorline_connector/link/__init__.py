"""The connector's link to line-gateway, from which it learns what to serve."""
