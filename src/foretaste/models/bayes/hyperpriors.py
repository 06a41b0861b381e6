"""The priors on priors, by which the sampler learns every variance from the ratings."""

import numpy as np
lazy from scipy.linalg.lapack import dtrtri
lazy from scipy.special import gammaln

from foretaste.kernels.jit import Array

MOST_DEGREES = 1000  # beyond this, all multiples are as good as 1
FIRST_DEGREES = 8.0  # where the chain starts
RATE = 0.1  # of the prior on κ, which then expects a feature to be weaker than a row's own part


class Precision:
    """Λ ~ Wishart(size + 2, diag(s)⁻¹), with one s ~ Exponential(1) for each group of dimensions.

    Learning s follows Huang and Wand (2013). size + 2 is the least that gives Λ⁻¹ a mean.
    """

    def __init__(self, deviations: Array, groups: Array) -> None:
        self.groups, self.degrees = groups, len(groups) + 2
        self.root, self.back = np.diag(1 / deviations), np.diag(deviations)  # Λ = root root'
        self.scatter = self.degrees * deviations**2
        self._below = np.tri(len(groups), k=-1)
        self._shapes = 1 + np.bincount(groups) * self.degrees / 2

    def draw(self, n: int, scatter: Array, random: np.random.Generator) -> None:
        """Given the scatter matrix of n normal vectors. Λ comes by Bartlett's decomposition."""
        size = len(scatter)
        bartlett = random.standard_normal((size, size)) * self._below
        bartlett.flat[:: size + 1] = np.sqrt(random.chisquare(self.degrees + n - np.arange(size)))
        lower = np.linalg.cholesky(scatter + np.diag(self.scatter))
        self.root, self.back = inverse_lower(lower).T @ bartlett, inverse_lower(bartlett) @ lower.T
        rates = 1 + np.bincount(self.groups, np.einsum("ij,ij->i", self.root, self.root)) / 2
        self.scatter = (random.standard_gamma(self._shapes) / rates)[self.groups]


class Multiples:
    """Each row's multiple of a precision ~ Gamma(ν/2, ν/2), with ln ν uniform.

    Normals with such a precision are Student's t with ν degrees of freedom.
    """

    def __init__(self, counts: Array, fewest_degrees: float) -> None:
        self.counts, self.fewest = counts, fewest_degrees
        self.degrees = FIRST_DEGREES
        self.values = self.means = np.ones(len(counts))
        self._distinct, self._repeats = np.unique(counts, return_counts=True)

    def draw(self, squares: Array, random: np.random.Generator) -> None:
        """`squares` is each row's sum of `counts` squared normals of precision 1 × its multiple.

        ν takes a Metropolis step with the multiples integrated out.
        """
        proposed = self.degrees * np.exp(random.uniform(-0.5, 0.5))
        if self.fewest <= proposed <= MOST_DEGREES:
            gain = self._evidence(proposed, squares) - self._evidence(self.degrees, squares)
            if -random.standard_exponential() < gain:
                self.degrees = float(proposed)
        shapes, rates = self.degrees + self.counts, self.degrees + squares
        self.values, self.means = 2 * random.standard_gamma(shapes / 2) / rates, shapes / rates

    def _evidence(self, nu: float, squares: Array) -> float:
        constants = gammaln((nu + self._distinct) / 2) - gammaln(nu / 2) + nu / 2 * np.log(nu)
        return constants @ self._repeats - (nu + self.counts) @ np.log(nu + squares) / 2


def draw_precisions(groups: Array, white: Array, random: np.random.Generator) -> Array:
    """Each row's κ, where a group shares one κ ~ Exponential and rows ~ Normal(0, 1 / κ)."""
    squares = np.bincount(groups, np.einsum("ij,ij->i", white, white))
    shapes = 1 + np.bincount(groups) * white.shape[1] / 2
    return (random.standard_gamma(shapes) / (RATE + squares / 2))[groups]


def inverse_lower(lower: Array) -> Array:
    return dtrtri(lower, lower=1)[0]
