"""The one path from a config to a Result."""
