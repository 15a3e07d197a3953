"""Models of rows in partitions. A sample of the rows is in memory, and all else is a sum over a pass."""
