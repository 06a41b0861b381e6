"""Ratings, events and attributes in memory, and their ids."""
