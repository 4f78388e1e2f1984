"""DeepSeek's prompt formats and call markups, from V3 to V4.1."""
