"""From a finished chain to its fitted form."""

from dataclasses import replace

import numpy as np

from foretaste.data.ratings import Ratings
from foretaste.fitted.factor_scorer import Side
from foretaste.fitted.scorer import ITEMS, USERS
from foretaste.kernels.embeddings import Embeddings
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.products import cross, product
from foretaste.models.bayes.average import Average
from foretaste.models.bayes.occasions import Occasions
from foretaste.models.bayes.posterior import Doubt, Posterior
from foretaste.models.bayes.prior import GaussianPrior, covariance_root
from foretaste.models.bayes.row_chain import TRUST
from foretaste.models.bayes.strangers import EXTRA_FACTORS, stranger_shifts, widened
from foretaste.models.training import LocalTraining

MOST_LEVELS, SAMPLED_LEVELS = 50, 1_000_000


def summarise(average: Average, training: LocalTraining, ratings: Ratings) -> Posterior:
    chain = average.chain
    offset, rows = average.rows()
    occasions = None
    if chain.windows:
        occasions = Occasions.of(chain.windows, ratings.n_users, average.samples)
    noise = float(average.variance / average.blocks)
    doubts = _doubt(average, USERS, noise), _doubt(average, ITEMS, noise)
    sides = []
    for side, own in enumerate(rows):
        weights = (
            doubts[side].noise ** -f32(TRUST) / f32(noise),
            doubts[1 - side].noise ** -f32(TRUST),
        )
        coefficients, root = _regress(average, side, rows, weights[0][:-1])
        k, unknown = own.shape[1] - 1, widened(own.mean(axis=0, dtype=np.float64).astype(f32))
        unknown[k + 1 - side] = 1
        learned = widened(coefficients), widened(root)
        prior = GaussianPrior(chain.companies[side], *learned, unknown, *weights)
        shifts = stranger_shifts(
            training.rows(side), own, rows[1 - side], training.counts[1 - side]
        )
        layer = Embeddings.blank(len(own) + 1, k + EXTRA_FACTORS)
        layer.factors[:-1, :k], layer.factors[:-1, k + side] = own[:, :-1], shifts
        layer.factors[-1, : k + EXTRA_FACTORS] = unknown[:-1]
        layer.bias[:-1], layer.bias[-1] = own[:, -1], unknown[-1]
        sides.append(Side(layer, k + EXTRA_FACTORS, prior))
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
    # Ratings say next to nothing in further directions, which would make each solve far slower.
    return coefficients, covariance_root(covariance, typical, own.counts * weights)[-own.size :]


def _levels(ratings: Ratings) -> Array:
    values = ratings.by_user.data
    levels = np.unique(values[:: len(values) // SAMPLED_LEVELS + 1]).astype(np.float64)
    return levels if len(levels) <= MOST_LEVELS else np.empty(0)
