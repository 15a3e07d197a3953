"""The Cox model on the compiled walk: its own pass over the rows, which is compiled only when it is used."""
