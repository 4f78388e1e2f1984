"""What the APIs have in common."""
