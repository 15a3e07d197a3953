"""What each subset of the players is worth."""
