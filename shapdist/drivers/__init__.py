"""Driver analysis: other scores of importance, the full model's tests and diagnostics, and segments."""
