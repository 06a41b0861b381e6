"""From scores to the columns of a result. As NumPy calls, these would dwarf a single query."""

import numpy as np

from foretaste.kernels.jit import Array, helper, kernel


@kernel
def clip(scores: Array, low: float, high: float, out: Array) -> bool:
    """Returns whether every score is finite."""
    finite = True
    for at in range(len(scores)):
        score = scores[at]
        finite &= abs(score) < np.inf
        out[at] = low if score < low else high if score > high else score
    return finite


@kernel
def basis_codes(users: Array, items: Array) -> Array:
    """For each pair, 1 for an unknown user plus 2 for an unknown item."""
    codes = np.empty(len(users), np.int32)
    for at in range(len(users)):
        codes[at] = (users[at] < 0) + 2 * (items[at] < 0)
    return codes


@kernel
def flatten(rows: Array, best: Array, scores: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Lists that end at −1, as columns: the list, the rank, the user's row, the item, the score."""
    people, ranks, n = np.empty(best.size, np.int64), np.empty(best.size, np.int64), 0
    users, items = np.empty(best.size, np.int32), np.empty(best.size, np.int32)
    flat = np.empty(best.size)
    for person in range(len(best)):
        for place in range(best.shape[1]):
            people[n], ranks[n], users[n] = person, place + 1, rows[person]
            items[n], flat[n] = best[person, place], scores[person, place]
            n += best[person, place] >= 0
    return people[:n], ranks[:n], users[:n], items[:n], flat[:n]


@helper
def scaled_down(score: float, chance: float) -> float:
    """The score s times the chance c. A negative s falls too, by |s|(1 − c)."""
    return score * (chance if score > 0 else 2 - chance)


@kernel
def scale_down(scores: Array, chances: Array) -> None:
    """Replace each chance by its score, `scaled_down`."""
    for at in range(len(scores)):
        chances[at] = scaled_down(scores[at], chances[at])
