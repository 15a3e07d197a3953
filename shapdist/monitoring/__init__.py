"""Dated runs over time: what has changed since earlier ones, their history, and which are kept."""
