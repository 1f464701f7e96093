"""Outbound HTTP calls: to Plex, webhook receivers, token endpoints, scripts' hosts and the other services."""
