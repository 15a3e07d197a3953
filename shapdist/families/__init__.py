"""Each family and link, defined once."""
