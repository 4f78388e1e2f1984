"""GLM, from 4.5 to 5."""
