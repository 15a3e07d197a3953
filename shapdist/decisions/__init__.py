"""What a user decides by: missing interactions, validation, and the model that predicts."""
