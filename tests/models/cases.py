"""The models that the shared tests run on, and random ratings for them."""

import numpy as np
import polars as pl
from hypothesis import strategies as st

import foretaste as ft
from foretaste.models import catalog
from tests.models.own import DampedMeans

MODELS = list(catalog.MODELS)
SPECS = [
    *MODELS,
    DampedMeans.name,
    "bias:solver=gd",
    "item-knn:k=5,centering=baseline,similarity=pearson-overlap,shrinkage=10,memory=0",
    "item-knn:k=30,centering=mean,negatives=keep",
    "user-knn:k=5,centering=mean,negatives=keep",
    "user-knn:centering=baseline,min_overlap=2",
    "factors:factors=5,solver=als-exact",
    "factors:factors=20,solver=sgd",
    "factors:factors=5,biases=false",
    "factors:factors=5,nonnegative=true",
    "item-knn:k=5,centering=z-score",
    "user-knn:k=5,centering=z-score",
]


def random_ratings(random, users, items, density):
    """Ratings from 1 to 5 with no ties between them, and at least one."""
    present = random.random((users, items)) < density
    present[0, 0] = True
    values = random.uniform(1, 5, present.sum())
    rows = zip(*(side.tolist() for side in present.nonzero()), values.tolist(), strict=True)
    return ft.read_ratings(list(rows), scale=(1, 5))


tables = st.builds(
    random_ratings,
    st.integers(0, 2**32 - 1).map(np.random.default_rng),
    st.sampled_from([12, 20, 5, 1]),
    st.sampled_from([14, 19, 4, 1]),
    st.sampled_from([0.4, 0.1, 0.9]),
)


def every_pair(model):
    """Users and items, user by user."""
    return np.repeat(model.users_, len(model.items_)), np.tile(model.items_, len(model.users_))


def pair_table(users, items):
    return pl.DataFrame({"user": users, "item": items})


def predictions(model):
    """A row for each user and a column for each item."""
    return model.predict(*every_pair(model)).reshape(len(model.users_), -1)


def ratings_of(ratings, user):
    return dict(ratings.to_frame().filter(user=user)["item", "rating"].rows())


def rmse(model, ratings):
    errors = model.predict_frame(ratings)["prediction"] - ratings.to_frame()["rating"]
    return (errors**2).mean() ** 0.5
