"""The commands other than the server itself."""
