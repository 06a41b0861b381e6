"""A model and a ranker as a user would write them, through the public names alone."""

from dataclasses import dataclass, replace

import numpy as np

import foretaste as ft


@dataclass
class Offsets(ft.Scorer):
    """Arrays end with the value for row −1, an unknown id."""

    users: np.ndarray
    items: np.ndarray

    def score(self, users, items):
        return self.users[users] + self.items[items]


@dataclass
class RevisableOffsets(Offsets):
    """With the two methods that save a refit."""

    damping: float

    def fold_in(self, history):
        return replace(self, users=user_offsets(history.rated(), self.items, self.damping))

    def revised(self, revision):
        users, items = (
            own[np.append(rows, -1)]
            for own, rows in zip((self.users, self.items), revision.sources, strict=True)
        )
        touched = revision.touched[0]
        users[touched] = user_offsets(revision.after.ratings.take(touched), items, self.damping)[
            :-1
        ]
        return replace(self, users=users, items=items)


@dataclass(kw_only=True)
class DampedMeans(ft.Model):
    name = "damped-means"

    damping: float = 3

    def learn(self, data):
        rows, mean = data.ratings, data.ratings.ratings.mean(dtype=float)
        items = mean + damped_means(rows.indices, rows.ratings - mean, rows.n_items, self.damping)
        return RevisableOffsets(user_offsets(rows, items, self.damping), items, self.damping)


def user_offsets(rows, items, damping):
    return damped_means(rows.users(), rows.ratings - items[rows.indices], rows.n_users, damping)


def damped_means(keys, values, n, damping):
    return np.bincount(keys, values, n + 1) / (np.bincount(keys, None, n + 1) + damping)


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
