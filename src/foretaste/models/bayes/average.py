"""The average of the chain's scores, kept as factors and not as samples.

Rows rotate as the chain runs, so averaging them would blur the product. They are averaged only
within a short block of sweeps; blocks are then stacked side by side and cut back by an SVD.
"""

import numpy as np

from foretaste.data.training import ITEMS, USERS
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.products import cross, product
from foretaste.models.bayes.chain import Chain

PROBES = 2000  # random pairs, on which the variance of the scores is measured
# Gaps are averaged as gap / (gap + this). A log-normal's rare, huge draws would own a plain mean.
WIDE_GAP = 4


class Average:
    def __init__(self, chain: Chain) -> None:
        self.chain, self.factors = chain, chain.sides[USERS].size - 1
        self.rank = 2 * self.factors
        self.samples = self.blocks = self._in_block = 0
        self.shares = [side.counts / side.counts.sum() for side in chain.sides]
        self._block = [np.zeros_like(side.means) for side in chain.sides]
        self._stacks = [np.zeros((len(side.means), 0), f32) for side in chain.sides]
        self._bias = [np.zeros(len(side.means)) for side in chain.sides]
        self._gaps = np.zeros_like(chain.cuts.log_gaps)
        self._noise = np.zeros(len(self.shares[ITEMS]))
        # Sums over the blocks, of what the variances and later solves need.
        self.spectra, self.unknown_variance = np.zeros((2, self.factors + 1)), np.zeros(2)
        self.multiples = [np.zeros(len(side.means)) for side in chain.sides]
        random, n = np.random.default_rng(0), min(PROBES, len(chain.cuts.levels))
        self.probes = [random.choice(len(shares), n, p=shares) for shares in self.shares]
        self._probed_means, self._probed_draws = list[Array](), list[Array]()

    def add_sweep(self) -> None:
        """Conditional means stand in for the draws: the same average with less noise."""
        chain = self.chain
        for block, side in zip(self._block, chain.sides, strict=True):
            block += side.means
        self._gaps += 1 / (1 + WIDE_GAP * np.exp(-chain.cuts.log_gaps))
        self._noise += 1 / (chain.precision * chain.multiples.means)
        chain.draw_time_effects()
        for window in chain.windows:
            window.summed += window.means
        self.samples += 1
        self._in_block += 1

    def close_block(self) -> None:
        n, k = self._in_block, self.factors
        self._probed_means.append(self._probe(self._block, n))
        self._probed_draws.append(self._probe([side.drawn for side in self.chain.sides], 1))
        for side, block in enumerate(self._block):
            self._bias[side] += block[:, k]
            self._stacks[side] = np.hstack([self._stacks[side], block[:, :k] * f32(n**-0.5)])
            block[:] = 0
        self._note_variances()
        if self._stacks[USERS].shape[1] > self.rank:
            self._cut_back()
        self.blocks, self._in_block = self.blocks + 1, 0

    @property
    def gaps(self) -> Array:
        shares = np.minimum(self._gaps / self.samples, 0.99)
        return WIDE_GAP * shares / (1 - shares)

    @property
    def noise(self) -> Array:
        """Each item's variance of a latent value around its score."""
        return self._noise / self.samples

    def score_variance(self) -> float | None:
        """The posterior variance of a typical pair's score, once enough draws can tell."""
        return None if self.blocks < 4 else float(np.var(self._probed_draws, axis=0, ddof=1).mean())

    def sampling_error(self) -> float:
        """The variance that more sweeps could remove from a score, over the noise's."""
        if self.blocks < 4:
            return np.inf
        variance = np.var(self._probed_means, axis=0, ddof=1).mean() / self.blocks
        return float(variance / (self.shares[ITEMS] @ self.noise))

    def rows(self) -> tuple[float, list[Array]]:
        """The mean and each side's (γ, β), with what all of a row's ratings share moved into β."""
        self._block.clear()
        shares = self.shares
        centres = [
            share.astype(f32) @ stack for share, stack in zip(shares, self._stacks, strict=True)
        ]
        mean, biases = float(centres[USERS] @ centres[ITEMS]) / self.samples, []
        for side, stack in enumerate(self._stacks):
            stack -= centres[side]
            bias = (self._bias[side] + stack @ centres[1 - side]) / self.samples
            mean += shares[side] @ bias
            biases.append((bias - shares[side] @ bias).astype(f32))
        self._cut_back()
        scale = f32(self.samples**-0.5)
        return float(mean), [
            np.column_stack([s * scale, b]) for s, b in zip(self._stacks, biases, strict=True)
        ]

    def _probe(self, rows: list[Array], n: int) -> Array:
        k = self.factors
        users, items = (each[probe] / n for each, probe in zip(rows, self.probes, strict=True))
        return np.einsum("pf,pf->p", users[:, :k], items[:, :k]) + users[:, k] + items[:, k]

    def _cut_back(self) -> None:
        """The best product of the allowed rank, with rows weighted by their counts."""
        users, items = (cross(s, s, w) for s, w in zip(self._stacks, self.shares, strict=True))
        # The ridge is float32's rounding, and so are the weaker directions that are left out.
        lower = np.linalg.cholesky(
            users + (1e-5 * users.diagonal().mean() + 1e-30) * np.eye(len(users))
        )
        squares, left = np.linalg.eigh(lower.T @ items @ lower)
        rank = max(min(self.rank, int(np.count_nonzero(squares > 1e-7 * squares[-1]))), 1)
        strengths = np.sqrt(np.maximum(squares[: -rank - 1 : -1], 1e-20))
        turn = lower @ left[:, : -rank - 1 : -1]
        self._stacks[USERS] = product(self._stacks[USERS], items @ turn * strengths**-1.5)
        self._stacks[ITEMS] = product(self._stacks[ITEMS], turn * strengths**-0.5)

    def _note_variances(self) -> None:
        for side, own in enumerate(self.chain.sides):
            other = self.chain.sides[1 - side]
            partners = other.drawn[self.probes[1 - side], : own.size]
            partners[:, -1] = 1
            typical, back = cross(partners, partners) / len(partners), own.precision.back
            inflation = self.shares[side] @ (1 / own.multiples.means)
            self.spectra[side] += inflation * np.linalg.eigvalsh(back @ typical @ back.T).clip(0)
            rows = own.drawn[:: len(own.drawn) // (10 * PROBES) + 1, : own.size]
            rows = rows - rows.mean(axis=0)
            self.unknown_variance[side] += max((cross(rows, rows) * typical).sum() / len(rows), 0)
            self.multiples[side] += own.multiples.means
