"""Datasets: reading, column roles, splits and samples."""
