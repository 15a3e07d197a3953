"""Times to an event: who is followed when, the risk sets, and the hazards that a fit gives them."""
