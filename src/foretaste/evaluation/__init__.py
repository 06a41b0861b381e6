"""Judging models on held-out ratings: metrics, comparison, tuning and the report."""
