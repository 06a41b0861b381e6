"""The sampler's draws against the distributions that they are meant to have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from foretaste.kernels.csr import CSR
from foretaste.models.bayes import chain as chains
from foretaste.models.bayes import hyperpriors
from foretaste.models.bayes.chain import Chain
from foretaste.models.bayes.hyperpriors import Precision
from foretaste.models.bayes.implicit import feature_groups
from foretaste.models.bayes.levels import Marginal
from foretaste.models.bayes.rows import RowSampler
from foretaste.models.bayes.side_features import SideFeatures

SHAPE, SIZE, FEATURES = (24, 12), 3, 4
MARGINAL = Marginal.of(np.arange(1.0, 5).repeat(10), (1, 4))
# The prior on ν is narrowed, so that the multiples differ enough for a fault in them to show.
NOISE_DEGREES, ROW_DEGREES = (1.5, 4), (3, 4)


def normals(random, precision, n):
    return random.standard_normal((n, len(precision))) @ np.linalg.inv(
        np.linalg.cholesky(precision)
    )


def multiples(random, degrees, n):
    nu = np.exp(random.uniform(*np.log(degrees)))
    return {"degrees": nu, "values": random.gamma(nu / 2, 2 / nu, n)}


def wishart(random, groups):
    scatter = random.exponential(size=max(groups) + 1)[groups]
    precision = stats.wishart.rvs(len(groups) + 2, np.diag(1 / scatter), random_state=random)
    root = np.linalg.cholesky(precision)
    return precision, {"scatter": scatter, "root": root, "back": np.linalg.inv(root)}


def side_from_the_prior(random, n):
    features = random.normal(0, 0.5, (n, FEATURES)).astype("f4")
    kinds = CSR(np.arange(n + 1), random.integers(0, 2, n).astype("u4"), np.ones(n, "f4"))
    precision, state = wishart(random, [0] * (SIZE - 1) + [1])
    kappa = random.exponential(10, FEATURES)[feature_groups(FEATURES)]
    side_kappa, rho = random.exponential(10, 1).repeat(2), multiples(random, ROW_DEGREES, n)
    z, a = (normals(random, precision, len(k)) / np.sqrt(k)[:, None] for k in (kappa, side_kappa))
    rows = (
        features @ z
        + a[kinds.indices]
        + normals(random, precision, n) / np.sqrt(rho["values"])[:, None]
    )

    def install(sampler):
        sampler.drawn[:, :SIZE], sampler.coefficients, sampler.feature_precisions = rows, z, kappa
        vars(sampler.precision).update(state)
        vars(sampler.multiples).update(rho)
        sampler.regression.vectors, sampler.regression.precisions = a, side_kappa
        sampler._offsets = a[kinds.indices].astype("f4")
        sampler.factorise_features()

    return rows, features, SideFeatures.of(kinds, np.zeros(2, int)), install


def chain_at_the_truth(random, kind):
    """Parameters from the prior and ratings from those, as the manual states the model."""
    while True:
        (users, *_), (items, *_) = sides = [side_from_the_prior(random, n) for n in SHAPE]
        tau, noise = random.exponential(2), multiples(random, NOISE_DEGREES, SHAPE[1])
        precision, gap_state = wishart(random, [0, 1])
        mean = np.log(MARGINAL.gaps) + random.standard_normal(2)
        log_gaps = mean + normals(random, precision, SHAPE[0])
        gaps = np.exp(log_gaps.clip(-30, 30))
        cuts = np.c_[-gaps @ MARGINAL.levels.anchor, gaps].cumsum(axis=1)
        latent = users[:, :-1] @ items[:, :-1].T + users[:, -1:] + items[:, -1]
        latent += random.standard_normal(SHAPE) / np.sqrt(tau * noise["values"])
        ratings = 1 + (latent[:, :, None] > cuts[:, None]).sum(axis=2)
        # Choosing by the ratings alone leaves the posterior as it is.
        if np.bincount(ratings.ravel(), minlength=5)[1:].min() > 0.03 * ratings.size:
            break
    indices = np.tile(np.arange(SHAPE[1], dtype="u4"), SHAPE[0])
    by_user = CSR(np.arange(SHAPE[0] + 1) * SHAPE[1], indices, ratings.ravel().astype("f4"))
    _, features, side_features, installers = zip(*sides, strict=True)
    chain = kind(by_user, MARGINAL, features, side_features, SIZE - 1, random.integers(2**31))
    for sampler, install in zip(chain.sides, installers, strict=True):
        install(sampler)
    chain.precision, chain.sweeps, chain.cuts.mean = tau, chains.PLAIN_SWEEPS, mean
    chain.cuts.log_gaps[:], chain.cuts.latent.data[:] = log_gaps, latent.ravel()
    vars(chain.multiples).update(noise)
    vars(chain.cuts.precision).update(gap_state)
    return chain


def statistics(chain):
    (users, items), cuts = (side.drawn[:, :SIZE] for side in chain.sides), chain.cuts
    scores = users[:, :-1] @ items[:, :-1].T + users[:, -1:] + items[:, -1]
    squares = chain.precision * ((cuts.latent.data.reshape(SHAPE) - scores) ** 2).mean(axis=0)
    noise, gaps = chain.multiples.values, (cuts.log_gaps - cuts.mean) @ cuts.precision.root
    found = [chain.precision, chain.multiples.degrees, noise.max(), noise.min(), noise @ squares]
    found += [*cuts.mean, *cuts.precision.scatter, *cuts.log_gaps.std(axis=0), (gaps**2).sum()]
    found += [scores.std(), squares[noise.argmax()] * noise.max(), abs(cuts.log_gaps).mean()]
    for side in chain.sides:
        found += [*side.precision.scatter[-2:], np.linalg.slogdet(side.precision.root)[1]]
        found += [side.multiples.degrees, side.multiples.values.std(), side.feature_precisions[-1]]
        found += [abs(side.coefficients).sum(), abs(side.regression.vectors).sum()]
        found += [side.regression.precisions[0], abs(side.drawn[:, 0]).mean()]
    return found


def largest_drift(kind, monkeypatch, chains_run=100, sweeps=9):
    """A chain that starts at the truth stays in the posterior (Geweke 2004; Gandy and Scott 2020).

    So no statistic drifts. This is the largest drift of their ranks, in standard errors.
    """
    monkeypatch.setattr(chains, "FEWEST_DEGREES", NOISE_DEGREES[0])
    monkeypatch.setattr(hyperpriors, "MOST_DEGREES", 4)
    random, pairs = np.random.default_rng(0), []
    for _ in range(chains_run):
        chain = chain_at_the_truth(random, kind)
        before = statistics(chain)
        for _ in range(sweeps):
            chain.sweep()
        pairs += [before, statistics(chain)]
    ranks = stats.rankdata(pairs, axis=0)
    return np.abs(stats.ttest_rel(ranks[::2], ranks[1::2]).statistic).max()


class Tempered(Chain):
    """Rows are drawn with a power of the items' precisions, and the noise with all of them."""

    def draw_rows(self, relaxation):
        true, self.multiples.values = self.multiples.values, self.multiples.values**0.6
        super().draw_rows(relaxation)
        self.multiples.values = true


def test_the_whole_sampler_keeps_its_posterior(monkeypatch):
    assert largest_drift(Chain, monkeypatch) < 3.6


def test_that_check_finds_a_tempered_likelihood(monkeypatch):
    assert largest_drift(Tempered, monkeypatch) > 3.6


@pytest.mark.parametrize("relaxation", [0, 0.7])
@pytest.mark.parametrize("n_ratings", [2, 12])  # the dual form, and the primal
def test_a_rows_draws_match_the_exact_gaussian(n_ratings, relaxation):
    random, copies, size, precision = np.random.default_rng(0), 20_000, 4, 2.0
    values, multiples = (
        random.normal(size=n_ratings).astype("f4"),
        random.uniform(0.5, 2, n_ratings),
    )
    partners = np.tile(np.arange(n_ratings, dtype="u4"), copies)
    rows = CSR(np.arange(copies + 1) * n_ratings, partners, np.tile(values, copies))
    own = RowSampler(rows, None, np.ones((copies, 1), "f4"), None, size, random)
    unused = CSR(np.zeros(n_ratings + 1, int), partners[:0], values[:0])
    other = RowSampler(unused, None, np.ones((n_ratings, 1), "f4"), None, size, random)
    other.drawn[:, :size] = random.normal(size=(n_ratings, size))
    own.precision.root = root = np.tril(random.normal(0, 0.3, (size, size))) + np.eye(size)
    own.precision.back, own.coefficients = np.linalg.inv(root), random.normal(size=(1, size))
    own.multiples.values = np.full(copies, 1.5)
    for _ in range(20):
        own.draw_rows(other, np.full(copies, precision), multiples, relaxation)

    design = np.column_stack([other.drawn[:, : size - 1], np.ones(n_ratings)])
    prior, weighted = 1.5 * root @ root.T, design.T * precision * multiples
    covariance = np.linalg.inv(prior + weighted @ design)
    pull = prior @ own.coefficients[0] + weighted @ (values - other.drawn[:, size - 1])
    assert_allclose(own.means[0, :size], covariance @ pull, atol=1e-4)
    assert_allclose(own.drawn[:, :size].mean(axis=0), covariance @ pull, atol=0.03)
    assert_allclose(np.cov(own.drawn[:, :size].T), covariance, atol=0.04 * covariance.max())


def test_wishart_draws_have_the_right_mean():
    random, scatter, draws = np.random.default_rng(0), np.array([[2, 0.5], [0.5, 1]]), []
    for _ in range(4000):
        precision = Precision(np.full(2, 0.5), np.arange(2))
        precision.draw(3, scatter, random)
        draws.append(precision.root @ precision.root.T)
    assert_allclose(precision.back @ precision.root, np.eye(2), atol=1e-10)
    assert_allclose(np.mean(draws, axis=0), 7 * np.linalg.inv(scatter + np.eye(2)), rtol=0.08)
