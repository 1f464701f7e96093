"""Sparkplug B, over MQTT."""
