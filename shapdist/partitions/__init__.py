"""Sums over rows that are in memory, or in partitions that are read in turn."""
