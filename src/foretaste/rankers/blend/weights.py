"""The signals' weights, and the softmax regression that learns them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foretaste.kernels.jit import Array, f32
from foretaste.kernels.threads import fixed_spans, over_spans, single_threaded_blas
from foretaste.rankers.blend.signals import Signal

PRIOR_PRECISION = 20.0  # of each weight, around its default
MOST_STEPS, SETTLED = 20, 0.5  # Newton steps, and the gain in log likelihood that ends them
EXAMPLES_PER_TASK, CURVATURE_EXAMPLES = 128, 768
LENGTH_RANGE = 2.5  # how far the logarithm of a length may count from the typical one
WITHOUT_HISTORY = {"popular": 2.0, "popular lately": 2.0, "popular now": 1.0, "well rated": 0.5}


class Weights(NamedTuple):
    """A linear and a concave weight for each signal, which depend on the history's length."""

    # (3, signals, 2): at the typical length, the change for each unit of its logarithm, and for
    # histories at most half as long as `shortest`.
    values: Array
    typical: float  # the mean logarithm of the training histories' lengths
    shortest: int

    @classmethod
    def assumed(
        cls, signals: list[Signal], is_ordered: bool, typical: float, shortest: int
    ) -> Weights:
        usual = [signal.ordered if is_ordered else signal.unordered for signal in signals]
        values = np.array([usual, np.zeros_like(usual), [s.short for s in signals]], f32)
        return cls(values, typical, shortest)

    def length_terms(self, lengths: Array) -> Array:
        logs = np.log(np.maximum(lengths, 1)) - self.typical
        return logs.clip(-LENGTH_RANGE, LENGTH_RANGE).astype(f32)

    def by_length(self, signals: list[Signal]) -> Array:
        """What `add_signals` takes, for each length from 0 to where it stops mattering."""
        lengths = np.arange(max(np.exp(self.typical + LENGTH_RANGE), self.shortest) + 2)
        usual, slope, short = self.values
        share = np.log2(self.shortest / np.maximum(lengths, 1)).clip(0, 1)[:, None, None]
        warm = (1 - share) * (usual + self.length_terms(lengths)[:, None, None] * slope)
        warm += share * short * (self.shortest > 2) + share * usual * (self.shortest <= 2)
        warm[0] = [(WITHOUT_HISTORY.get(s.name, 0), 0) for s in signals]
        return np.concatenate([warm, _for_cold_items(warm, signals)], axis=2).astype(f32)


@dataclass(frozen=True, eq=False)
class Weighed:
    """Weights, and what they were learned from."""

    weights: Weights
    signals: list[Signal]
    entries: int  # of the training data
    hits: int  # the held-out ones among them

    @cached_property
    def by_length(self) -> Array:
        return self.weights.by_length(self.signals)


def _for_cold_items(warm: Array, signals: list[Signal]) -> Array:
    """A cold item has no links, so its estimated vector stands in for them, with their weights."""
    cold, names = warm.copy(), [signal.name for signal in signals]
    linked = [
        s.table not in ("svd", "attributes") and s.profile not in ("", "liking") for s in signals
    ]
    cold[:, names.index("svd (all)")] += warm[:, linked].sum(axis=1)
    return cold


class Choices(NamedTuple):
    """Each example's candidates, of which some were hits."""

    features: Array  # (examples, features, candidates)
    gains: Array  # (examples, candidates), 0 for all but hits
    offsets: Array  # likewise; very low for a candidate that is not there
    contexts: Array  # (examples, contexts); an example's weights are linear in these


@single_threaded_blas()
def fit_softmax(choices: Choices, prior: Array) -> Array:
    """The most probable weights, by context and feature, under a Gaussian prior around these."""
    features, gains, offsets, contexts = choices
    totals = gains.sum(axis=1, keepdims=True)
    spans = fixed_spans(len(gains), EXAMPLES_PER_TASK)
    chances = np.empty_like(gains)

    def likelihood(first: int, last: int, weights: Array) -> tuple[float, Array]:
        part = slice(first, last)
        logits = ((contexts[part] @ weights)[:, None] @ features[part])[:, 0] + offsets[part]
        logits -= logits.max(axis=1, keepdims=True)
        np.exp(logits, out=chances[part])
        sums = chances[part].sum(axis=1, keepdims=True)
        chances[part] /= sums
        errors = gains[part] - chances[part] * totals[part]
        gradient = contexts[part].T @ (features[part] @ errors[:, :, None])[:, :, 0]
        return float((gains[part] * (logits - np.log(sums))).sum(dtype=float)), gradient

    def posterior(weights: Array) -> tuple[float, Array]:
        values, gradients = zip(*over_spans(likelihood, spans, weights.astype(f32)), strict=True)
        value = sum(values) - PRIOR_PRECISION / 2 * np.square(weights - prior).sum()
        return value, np.sum(gradients, axis=0, dtype=float) - PRIOR_PRECISION * (weights - prior)

    def curvature(first: int, last: int, every: int) -> Array:
        part = slice(first, last, every)
        centred = features[part] - features[part] @ chances[part, :, None]
        centred *= np.sqrt(chances[part] * totals[part])[:, None]
        covariances = centred @ centred.transpose(0, 2, 1)
        outer = contexts[part, :, None] * contexts[part, None, :]
        return every * np.tensordot(outer, covariances, (0, 0)).transpose(0, 2, 1, 3)

    weights, every = prior.astype(float), max(len(gains) // CURVATURE_EXAMPLES, 1)
    value, gradient = posterior(weights)
    for _ in range(MOST_STEPS):
        hessian = np.sum(over_spans(curvature, spans, every), axis=0, dtype=float)
        hessian = hessian.reshape(prior.size, -1) + PRIOR_PRECISION * np.eye(prior.size)
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(prior.shape)
        if (step * gradient).sum() < 2 * SETTLED:
            break
        for _ in range(10):
            if (trial := posterior(weights + step))[0] > value:
                weights, (value, gradient) = weights + step, trial
                break
            step /= 2
        else:
            break
    return weights.astype(f32)
