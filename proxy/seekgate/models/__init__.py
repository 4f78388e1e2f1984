"""The served models, and what is found out about each."""
