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


def summarise(average: Average, training: LocalTraining, ratings: Ratings) -> Posterior:
    chain = average.chain
    offset, rows = average.rows()
    occasions = None
    if chain.windows:
        occasions = Occasions.of(chain.windows, ratings.n_users, average.samples)
    noise = average.variance / average.blocks
    doubts = _doubt(average, USERS, noise), _doubt(average, ITEMS, noise)
    sides = []
    for side, own in enumerate(rows):
        weights = (
            doubts[side].noise ** -f32(TRUST) / f32(noise),
            doubts[1 - side].noise ** -f32(TRUST),
        )
        unknown = own.mean(axis=0, dtype=np.float64).astype(f32)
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


def _levels(ratings: Ratings) -> Array:
    values = ratings.by_user.values
    levels = np.unique(values[:: len(values) // SAMPLED_LEVELS + 1]).astype(np.float64)
    return levels if len(levels) <= MOST_LEVELS else np.empty(0)
