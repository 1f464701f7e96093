"""What integrators and machine builders import."""
