"""The routes on which an engine takes token ids. Each module is one route: its path, its body and its events."""
