"""The chain's prior, restated for the averaged factors, so that rows can be solved later."""

import numpy as np

from foretaste.kernels.jit import Array, f32
from foretaste.kernels.products import cross, product
from foretaste.kernels.simd import pad
from foretaste.models.bayes.average import Average
from foretaste.models.bayes.cold_start import EXTRA_FACTORS, widened
from foretaste.models.bayes.hyperpriors import inverse_lower
from foretaste.models.bayes.rows import RowSampler
from foretaste.models.bayes.side_features import SideFeatures, SideRegression

# These only bound the work, and were not tuned.
REGRESSION_PASSES, ROWS_TO_MATCH, COLD_BURN, COLD_SWEEPS = 12, 2000, 15, 25
MOST_LEVERAGE = 0.9  # a guard against dividing by nothing
# The bias and the strongest factors follow attributes most, so each band has its own κ.
COLD_BANDS = 4, 16
# A row with this many ratings counts by half there, since a thinner one is mostly its prior. It
# beat 0, 3 and a weight of n or √n on films held out of ml-latest-small's training part.
COLD_HALF_TRUSTED = 10


def restate(
    average: Average, rows: list[Array], side: int, evidence: Array, unknown: Array
) -> tuple[Array, Array, Array, Array]:
    """The coefficients and root of a `RowPrior`, and its attributes' warm and cold vectors."""
    sampler, own, other = average.chain.sides[side], rows[side], rows[1 - side]
    coefficients, warm, departures = _regress(
        sampler, own, average.multiples[side] / average.blocks
    )
    partners = np.column_stack([other[:, :-1], np.ones(len(other), f32)])
    typical = cross(partners, partners, average.shares[1 - side])
    # Ratings say next to nothing in further directions, which would make each solve slower.
    root = covariance_root(departures, typical, evidence)[-sampler.size :]
    cold = np.zeros((1, len(unknown)), f32)
    if sampler.regression is not None:
        weights = sampler.counts / (sampler.counts + COLD_HALF_TRUSTED)
        cold = widened(_cold_regression(sampler.regression.features, own, weights, sampler.random))
    # Such a row takes its partner's cold-start offset, as an unknown id does.
    cold[-1, -1 - EXTRA_FACTORS : -1] = unknown[-1 - EXTRA_FACTORS : -1]
    return widened(coefficients), widened(root), widened(warm), cold


def _regress(sampler: RowSampler, rows: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The rows' coefficients on both kinds of features, and their covariance about those.

    The coefficients' posterior mean is linear in the rows, so it follows from the averaged rows.
    """
    features, regression = sampler.features, None
    whitener = inverse_lower(np.linalg.cholesky(sampler.feature_gram(weights)))
    if sampler.regression is not None:
        regression = SideRegression(sampler.regression.features, rows.shape[1])
        regression.precisions = sampler.regression.precisions
    for _ in range(REGRESSION_PASSES if regression else 1):
        target = rows - regression.offsets() if regression else rows
        coefficients = whitener.T @ whitener @ cross(features, target, weights)
        departures = target - product(features, coefficients)
        if regression:
            regression.improve(pad(departures), weights)
    # A later row had no say in the coefficients, so it departs as a left-out one would.
    some = slice(None, None, len(rows) // (50 * ROWS_TO_MATCH) + 1)
    white = product(features[some], whitener.T)
    leverage = np.minimum(weights[some] * np.einsum("rf,rf->r", white, white), MOST_LEVERAGE)
    covariance = cross(departures[some], departures[some], (1 - leverage) ** -2) / len(white)
    warm = regression.vectors if regression else rows[:0]
    return coefficients.astype(f32), warm.astype(f32), covariance


def _cold_regression(
    features: SideFeatures, rows: Array, weights: Array, random: np.random.Generator
) -> Array:
    """Each feature's vector and, last, a constant, that predict rows from attributes alone.

    The sampler's own vectors only add to what a row's partners tell, and a cold row has none.
    """
    out = np.zeros((len(features.groups) + 1, rows.shape[1]), f32)
    columns = np.arange(rows.shape[1])
    weights = weights / weights.mean()
    for band in filter(len, [*np.split(columns[:-1], COLD_BANDS), columns[-1:]]):
        regression, target = SideRegression(features, len(band)), rows[:, band]
        floor = 1e-3 * target.var(axis=0) + 1e-12
        for sweep in range(COLD_BURN + COLD_SWEEPS):
            residuals = target - regression.offsets()
            centre = weights @ residuals / len(weights)
            if sweep >= COLD_BURN:
                out[:, band] += np.vstack([regression.vectors, centre]) / COLD_SWEEPS
            residuals -= centre
            deviations = np.sqrt(weights @ residuals**2 / len(weights) + floor)
            root, back = np.diag(1 / deviations), np.diag(deviations)
            regression.draw(pad(residuals / deviations), weights, root, back, random)
    return out


def covariance_root(departures: Array, partners: Array, evidence: Array) -> Array:
    """The root of the prior covariance under which solved rows spread as the stored ones do.

    `departures` is the covariance of the stored rows about their prior means, `partners` the second
    moment of a rating's (γ, 1), and `evidence` the total precision of each row's ratings. Along a
    direction with prior variance s, a solved row has variance s · es / (1 + es). The root's
    rows are in rising order of what ratings tell about them.
    """
    values, turn = np.linalg.eigh(departures)
    half = (turn * np.sqrt(np.maximum(values, 1e-12))) @ turn.T
    seen, directions = np.linalg.eigh(half @ partners @ half)
    seen = np.maximum(seen, 1e-10)
    sample, prior = evidence[:: len(evidence) // ROWS_TO_MATCH + 1, None].clip(1e-3), seen
    for _ in range(30):
        prior = np.sqrt(prior * seen / (sample * prior / (1 + sample * prior)).mean(axis=0))
    return (np.sqrt(prior / seen)[:, None] * directions.T @ half).astype(f32)
