"""Cold-start offsets: what to expect of an unknown id, given the known id that it is paired with.

An unknown user who rates an item is probably like the item's other raters, most of all like those
who have rated little. So the average user's score is moved towards theirs, and likewise for an
unknown item. Two further factors carry this, so that a score stays a dot product:

    known user    (…, offset, 0)      unknown item  (…, 1, 0)
    unknown user  (…, 0, 1)          known item    (…, 0, offset)
"""

import numpy as np

from foretaste.kernels.csr import CSR
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.simd import pad
from foretaste.kernels.sums import row_sums, sum_vectors

EXTRA_FACTORS = 2
# A partner with n ratings weighs n^−POWER, and this many of them are trusted by half. Both were
# chosen on nine cuts of five training sets, seven of them by time.
POWER, HALF_TRUSTED = 0.5, 20


def cold_start_offsets(rows: CSR, own: Array, partners: Array, partner_counts: Array) -> Array:
    """For each row, how far its own partners' predictions lie from the average partner's.

    `own` and `partners` hold each row's (γ, β).
    """
    weights, size = partner_counts**-POWER, own.shape[1]
    departures = pad(partners)
    departures[:, :size] -= partners.mean(axis=0, dtype=np.float64).astype(f32)
    departures *= weights.astype(f32)[:, None]
    summed = sum_vectors(rows, departures)
    offsets = np.einsum("rf,rf->r", summed[:, : size - 1], own[:, :-1]) + summed[:, size - 1]
    total, squares = row_sums(rows, weights), row_sums(rows, weights**2)
    effective = total**2 / squares
    return offsets / total * effective / (effective + HALF_TRUSTED)


def widened(rows: Array) -> Array:
    """(γ, β) as (γ, 0, 0, β), along the last axis."""
    return np.insert(rows, [-1] * EXTRA_FACTORS, 0, axis=-1)
