"""Models that learn from who had what."""
