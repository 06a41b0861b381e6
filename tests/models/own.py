"""A model and a ranker as a user would write them, through the public names alone."""

from dataclasses import dataclass

import numpy as np

import foretaste as ft


@dataclass
class Offsets(ft.Scorer):
    """Arrays end with the value for row −1, an unknown id."""

    users: np.ndarray
    items: np.ndarray

    def score(self, users, items):
        return self.users[users] + self.items[items]


@dataclass(kw_only=True)
class DampedMeans(ft.Model):
    name = "damped-means"

    damping: float = 3

    def learn(self, data):
        rows, (n_users, n_items) = data.ratings, data.shape
        mean = rows.ratings.mean(dtype=float)
        items = mean + self._means(rows.indices, rows.ratings - mean, n_items)
        return Offsets(
            self._means(rows.users(), rows.ratings - items[rows.indices], n_users), items
        )

    def _means(self, keys, values, n):
        return np.bincount(keys, values, n + 1) / (np.bincount(keys, None, n + 1) + self.damping)


@dataclass
class Distances(ft.FittedRanker):
    """Its scores are all negative."""

    shared: np.ndarray

    def scores(self, people):
        return -1 / (1 + people.history.matrix() @ self.shared + self.shared.diagonal() / 100)


class Together(ft.Ranker):
    def learn(self, data):
        had = data.interactions.matrix()
        return Distances((had.T @ had).toarray().astype(float))
