"""The neutral types that every API is read into, and every reply is written from."""
