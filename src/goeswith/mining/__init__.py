"""Frequent itemsets, association rules, their validation and discovery."""
