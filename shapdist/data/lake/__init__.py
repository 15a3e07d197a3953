"""Parquet files and folders that are read a partition at a time, and of which no process holds all rows."""
