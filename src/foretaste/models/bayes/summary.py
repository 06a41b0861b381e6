"""From a finished chain to its scorer. The chain had only the rows that have ratings."""

from dataclasses import replace

import numpy as np

from foretaste.data.features import FeatureEncoder
from foretaste.data.training import ITEMS, USERS, TrainingData, rows_among
from foretaste.fitted.factor_scorer import FactorScorer, Side
from foretaste.fitted.priors import FixedPrior
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.modes import sites
from foretaste.models.bayes.average import Average
from foretaste.models.bayes.cold_start import cold_start_offsets, widened
from foretaste.models.bayes.implicit import ImplicitFeatures
from foretaste.models.bayes.levels import Levels
from foretaste.models.bayes.link import PosteriorVariance, RatedRows
from foretaste.models.bayes.posterior import Posterior
from foretaste.models.bayes.prior import RowPrior
from foretaste.models.bayes.probit import OrderedProbit
from foretaste.models.bayes.restating import restate
from foretaste.models.bayes.side_features import SideEffects
from foretaste.models.bayes.solving import Editor
from foretaste.models.bayes.time_effects import TimeEffects

SAMPLED_RATINGS = 1_000_000
MOST_GAIN = 2  # on real ratings it is about 1.3; further, the probes are too few to trust


def summarise(
    average: Average,
    data: TrainingData,
    levels: Levels,
    implicit: list[ImplicitFeatures],
    encoders: list[FeatureEncoder | None],
) -> Posterior:
    rated = [counts > 0 for counts in data.counts.ratings]
    # Each row's number in the chain, where −1 stands for the unknown id, which also comes last.
    sources = [np.append(rows_among(each), -1) for each in rated]
    origin, rows = average.rows()
    sides = _side(average, rows, USERS, sources[USERS]), _side(average, rows, ITEMS, sources[ITEMS])
    factors = FactorScorer(*_units(average, data), sides)
    link = _link(average, factors, levels, origin).take(*sources)
    evidence = [own[kept] for own, kept in zip(_evidence(link, factors, data), rated, strict=True)]
    link = _with_evidence(link, average, evidence, rated)
    priors = []
    for side, (own, encoder) in enumerate(zip(sides, encoders, strict=True)):
        unknown = np.append(own.vectors[-1], own.embeddings.bias[-1])
        coefficients, root, warm, cold = restate(average, rows, side, evidence[side], unknown)
        described = data.attributes[side], data.ids[side]
        effects = SideEffects(encoder, warm, cold, *described) if encoder else None
        priors.append(RowPrior(implicit[side], coefficients, root, unknown, effects))
    time_effects = None
    if windows := average.chain.windows:
        time_effects = TimeEffects.of(windows, len(rows[USERS]), average.samples)
        time_effects = time_effects.take(sources[USERS][:-1])
    editor = Editor(sides, link, (priors[USERS], priors[ITEMS]))
    for side in USERS, ITEMS:
        editor.reset(side, ~rated[side], data)
    return Posterior(factors.mean, factors.spread, *editor, data.counts.interactions, time_effects)


def _side(average: Average, rows: list[Array], side: int, sources: Array) -> Side:
    """With the two factors for cold starts. An unknown id has the mean row."""
    own, samplers, k = rows[side], average.chain.sides, rows[side].shape[1] - 1
    offsets = cold_start_offsets(
        samplers[side].rows, own, rows[1 - side], samplers[1 - side].counts
    )
    table = widened(np.vstack([own, own.mean(axis=0, dtype=np.float64).astype(f32)]))
    table[:-1, k + side], table[-1, k + 1 - side] = offsets, 1
    table = table[sources]
    fixed = Side.from_rows(table[:-1, :-1], table[:-1, -1], FixedPrior(), table[-1, :-1])
    fixed.embeddings.bias[-1] = table[-1, -1]
    return fixed


def _units(average: Average, data: TrainingData) -> tuple[float, float]:
    """A mean and a spread that put latent scores roughly on the scale of the ratings."""
    assert data.ratings.ratings is not None
    sample = slice(None, None, len(data.ratings) // SAMPLED_RATINGS + 1)
    ratings, latent = data.ratings.ratings[sample], average.chain.cuts.latent.data[sample]
    spread = ratings.std(dtype=np.float64) / (latent.std(dtype=np.float64) or 1)
    return float(data.ratings.ratings.mean(dtype=np.float64)), float(spread) or 1.0


def _link(average: Average, factors: FactorScorer, levels: Levels, origin: float) -> OrderedProbit:
    """On the chain's rows, with variances as if every rating were its latent value."""
    gaps, noise, variances = average.gaps, average.noise, []
    gaps = np.vstack([gaps, gaps.mean(axis=0, dtype=np.float64).astype(f32)])
    knots = np.column_stack([-origin - gaps @ levels.anchor, gaps]).cumsum(axis=1)
    for side, sampler in enumerate(average.chain.sides):
        variance = PosteriorVariance(np.empty(0), average.spectra[side] / average.blocks)
        values = variance.after(sampler.counts / (average.shares[ITEMS] @ noise))
        unknown = f32(average.unknown_variance[side] / average.blocks)
        variances.append(replace(variance, values=np.append(values, unknown)))
    (users, items), noise = variances, np.append(noise, noise.mean()).astype(f32)
    cuts = levels, knots, average.chain.cuts.prior
    return OrderedProbit(
        factors.mean, factors.spread, *cuts, noise, (users, items), noise + items.values
    )


def _evidence(link: OrderedProbit, factors: FactorScorer, data: TrainingData) -> list[Array]:
    """Each row's summed precision. An expected top rating tells less than its latent value."""
    evidence = [np.zeros(n) for n in data.shape]
    for owners, ratings in data.ratings.in_blocks():
        rows = RatedRows(USERS, owners, ratings)
        scores = (factors.score(*(pairs := rows.pairs())) - factors.mean) / factors.spread
        precisions = sites(link.observed(rows), scores.astype(f32))[1]
        for summed, own in zip(evidence, pairs, strict=True):
            summed += np.bincount(own, precisions, len(summed))
    return evidence


def _with_evidence(
    link: OrderedProbit, average: Average, evidence: list[Array], rated: list[Array]
) -> OrderedProbit:
    """The formula takes a row's partners as known, so it is scaled to match the chain's draws."""
    by_side = zip(link.variances, evidence, average.probes, strict=True)
    typical = sum(float(variance.after(own[probes]).mean()) for variance, own, probes in by_side)
    gain = (average.score_variance() or typical) / max(typical, 1e-12)
    users, items = (
        replace(v, gain=min(max(gain, 1 / MOST_GAIN), MOST_GAIN)) for v in link.variances
    )
    for variance, own, kept in zip((users, items), evidence, rated, strict=True):
        variance.values[:-1][kept] = variance.after(own)
    return replace(link, variances=(users, items), item_totals=link.noise + items.values)
