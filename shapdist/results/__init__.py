"""The Result, and reading and writing it."""
