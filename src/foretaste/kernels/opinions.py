"""What the ratings in a history say beyond who had what."""

import numpy as np

from foretaste.kernels.jit import Array, f32, kernel, unsigned

OWN_MEAN_PRIOR = 3  # ratings at the overall mean, counted in each person's own
DISLIKED = 2.5  # deviations below the mean at which a rating is wholly a dislike


@kernel
def opinions(indptr: Array, ratings: Array, mean: float, deviation: float) -> tuple[Array, Array]:
    """How much each entry counts as interest, and its standardised rating less its person's mean.

    In a long history a disliked item still shows what its user picks. Someone who names only a
    few items, and dislikes one, is asking for something else. An unrated entry has NaN.
    """
    interest, liking = np.empty(len(ratings), f32), np.empty(len(ratings), f32)
    for person in range(len(indptr) - 1):
        start, stop = unsigned(indptr[person]), unsigned(indptr[person + 1])
        own, n = 0.0, OWN_MEAN_PRIOR
        for entry in range(start, stop):
            if ratings[entry] == ratings[entry]:
                own, n = own + (ratings[entry] - mean) / deviation, n + 1
        for entry in range(start, stop):
            z = (ratings[entry] - mean) / deviation
            dislike = 1.0 if z < -DISLIKED else z / -DISLIKED if z < 0 else 0.0
            interest[entry] = 1 - 2 * dislike / (stop - start)
            liking[entry] = z - own / n if z == z else 0.0
    return interest, liking
