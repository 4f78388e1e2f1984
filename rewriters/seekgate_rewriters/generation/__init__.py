"""One answer from one or more engine requests."""
