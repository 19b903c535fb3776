"""The model contract, the model file, and the ranking, rating and tagging models."""
