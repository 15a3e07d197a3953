"""The game of a gap between two groups: its work, its checks, and its intervals."""
