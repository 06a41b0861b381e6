"""From a finished chain to its fitted form."""

from dataclasses import replace

import numpy as np

from foretaste.data.ratings import Ratings
from foretaste.kernels.jit import Array, f32
from foretaste.models.bayes.average import Average
from foretaste.models.bayes.occasions import Occasions
from foretaste.models.bayes.posterior import Doubt, Posterior
from foretaste.models.bayes.prior import GaussianPrior, as_layer, covariance_root
from foretaste.models.bayes.row_chain import TRUST
from foretaste.models.factor_form import Side
from foretaste.models.scorer import ITEMS, USERS
from foretaste.models.tall import cross, product
from foretaste.models.training import LocalTraining

MOST_LEVELS, SAMPLED_LEVELS = 50, 1_000_000
RECENT_SHARE = 0.1
# So many newcomers count as much as the average row does, in the guess at the next one.
NEWCOMERS_TO_TRUST = 100


def summarise(average: Average, training: LocalTraining, ratings: Ratings) -> Posterior:
    chain = average.chain
    offset, rows = average.rows()
    occasions = None
    if chain.windows:
        occasions = Occasions.of(chain.windows, chain.by_user, average.samples)
        rows[USERS][:, -1] += occasions.usual[:-1]
    noise = average.variance / average.blocks + _unseen_effects(average)
    doubts = _doubt(average, USERS, noise), _doubt(average, ITEMS, noise)
    sides = []
    for side, own in enumerate(rows):
        weights = (
            doubts[side].noise ** -f32(TRUST) / f32(noise),
            doubts[1 - side].noise ** -f32(TRUST),
        )
        unknown = _unknown_row(ratings, side, own)
        coefficients, root = _regress(average, side, rows, weights[0][:-1])
        prior = GaussianPrior(chain.companies[side], coefficients, root, unknown, *weights)
        sides.append(Side(as_layer(np.vstack([own, unknown])), own.shape[1] - 1, prior))
    mean = training.centre + training.spread * offset
    return Posterior(
        mean,
        training.spread,
        (sides[USERS], sides[ITEMS]),
        noise,
        doubts,
        occasions,
        _levels(ratings),
    )


def _doubt(average: Average, side: int, noise: float) -> Doubt:
    own, blocks = average.chain.sides[side], average.blocks
    levels = (np.append(average.noise[side], average.noise[side].mean()) / blocks).astype(f32)
    doubt = Doubt(levels, np.empty(0), average.spectra[side] / blocks, float(own.degrees))
    variance = doubt.variance_after(own.counts / (noise * levels[:-1]))
    return replace(
        doubt, variance=np.append(variance, f32(average.unknown_variance[side] / blocks))
    )


def _regress(average: Average, side: int, rows: list[Array], weights: Array) -> tuple[Array, Array]:
    """The prior's coefficients and covariance for the averaged rows."""
    own, other = average.chain.sides[side], average.chain.sides[1 - side]
    gram = cross(own.features, own.features)
    gram += average.feature_precision[side] / average.blocks * np.eye(len(gram))
    coefficients = np.linalg.solve(gram, cross(own.features, rows[side])).astype(f32)
    departures = product(own.features, coefficients)
    departures -= rows[side]
    covariance = cross(departures, departures) / len(departures)
    partners = np.column_stack([rows[1 - side][:, :-1], np.ones(len(other.counts), f32)])
    typical = cross(partners, partners, other.counts / other.counts.sum())
    return coefficients, covariance_root(covariance, typical, own.counts * weights)


def _unseen_effects(average: Average) -> float:
    """How much the effects of time vary among one user's ratings. Without a time, that is noise."""
    chain = average.chain
    if not chain.windows:
        return 0.0
    effects = sum(window.effects[window.groups] for window in chain.windows)
    starts, counts = chain.by_user.starts[:-1], chain.by_user.counts
    between = (np.add.reduceat(effects, starts, dtype=np.float64) ** 2 / counts).sum()
    return max(float(np.square(effects).sum(dtype=np.float64) - between) / counts.sum(), 0.0)


def _unknown_row(ratings: Ratings, side: int, rows: Array) -> Array:
    """The average row, drawn towards the latest newcomers where times show who they are."""
    average = rows.mean(axis=0, dtype=np.float64)
    if ratings.times is not None:
        owners = ratings.by_user.owners() if side == USERS else ratings.by_user.partners
        early = ratings.times <= np.quantile(ratings.times, 1 - RECENT_SHARE)
        is_new = np.bincount(owners[early], minlength=len(rows)) == 0
        counts = np.bincount(owners, minlength=len(rows))[is_new].astype(np.float64)
        if len(counts):
            effective = counts.sum() ** 2 / np.square(counts).sum()
            trust = effective / (effective + NEWCOMERS_TO_TRUST)
            average += trust * (counts @ rows[is_new] / counts.sum() - average)
    return average.astype(f32)


def _levels(ratings: Ratings) -> Array:
    values = ratings.by_user.values
    levels = np.unique(values[:: len(values) // SAMPLED_LEVELS + 1]).astype(np.float64)
    return levels if len(levels) <= MOST_LEVELS else np.empty(0)
