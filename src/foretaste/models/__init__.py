"""The models, and what they share: predicting, ranking, explaining and storage."""
