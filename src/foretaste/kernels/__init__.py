"""Compiled functions over plain arrays. They know row numbers, never ids."""
