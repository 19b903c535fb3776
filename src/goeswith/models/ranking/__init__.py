"""Models that rank items for a user or a basket."""
