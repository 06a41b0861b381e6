"""Latent factors with a penalty, and the truncated SVD."""
