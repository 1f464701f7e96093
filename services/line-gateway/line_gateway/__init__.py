"""Drives machines over MQTT and walks units along routes."""
