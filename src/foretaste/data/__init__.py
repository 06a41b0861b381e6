"""Ratings, their ids, and the reader that builds them from files and frames."""
