"""The same ratings under another set of ids."""

import numpy as np

from foretaste.data.ids import UNKNOWN, Ids
from foretaste.data.ratings import Ratings
from foretaste.errors import ForetasteError
from foretaste.kernels.csr import CSR, indptr_from


def renumbered(ratings: Ratings, users: Ids, items: Ids) -> Ratings:
    """`users` and `items` hold at least every id that has a rating. Input order is not kept."""
    user_rows, item_rows = users.rows(ratings.users.values), items.rows(ratings.items.values)
    kept = [rows[rows != UNKNOWN] for rows in (user_rows, item_rows)]
    partners = item_rows.view(np.uint32)[ratings.by_user.indices]
    if all((np.diff(rows) > 0).all() for rows in kept):
        counts = np.zeros(len(users), np.int64)
        counts[kept[0]] = ratings.by_user.counts[user_rows != UNKNOWN]
        by_user = CSR(indptr_from(counts), partners, ratings.by_user.data)
        return Ratings(users, items, by_user, ratings.scale, ratings.times)
    if any(len(np.unique(rows)) < len(rows) for rows in kept):
        raise ForetasteError("One id is written in two ways, such as 7 and 7.0. Use only one.")
    # Numbers that became text sort in another order.
    owners = np.repeat(user_rows, ratings.by_user.counts)
    values = ratings.by_user.data
    return Ratings.from_rows(users, items, owners, partners, values, ratings.scale, ratings.times)
