"""Measures seekgate against its peers and across its features. Run it with scripts/benchmark."""
