"""Outbound HTTP calls: to ERPs, webhook receivers, token endpoints, scripts' hosts and the other services."""
