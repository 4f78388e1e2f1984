"""Prompt formats: each lays a normalised conversation out as cacheable blocks of markers and text."""
