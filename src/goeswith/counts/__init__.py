"""Counting what occurs together: sparse products, pairs and contingency tables."""
