"""The average of the chain's predictions, kept as factors and not as samples.

Rows rotate as the chain runs, so averaging them would blur the product. They are averaged only
within a short block of sweeps; blocks are then stacked side by side and cut back by an SVD.
"""

import numpy as np

from foretaste.fitted.scorer import ITEMS, USERS
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.products import cross, product
from foretaste.models.bayes.chain import Chain

PROBES = 2000


class Average:
    def __init__(self, chain: Chain) -> None:
        self.chain, self.factors = chain, chain.sides[USERS].size - 1
        self.rank = 2 * self.factors
        self.samples = self.blocks = self._in_block = 0
        self._block = [np.zeros_like(side.means) for side in chain.sides]
        self._stacks = [np.zeros((len(side.means), 0), f32) for side in chain.sides]
        self._bias = [np.zeros(len(side.means)) for side in chain.sides]
        # Sums over the blocks, of what the intervals and later solves need.
        self.noise = [np.zeros(len(side.means)) for side in chain.sides]
        self.spectra = np.zeros((2, self.factors + 1))
        self.unknown_variance, self.feature_precision = np.zeros(2), np.zeros(2)
        self.variance = 0.0
        random = np.random.default_rng(0)
        self._probes = [
            random.choice(len(side.counts), PROBES, p=side.counts / side.counts.sum())
            for side in chain.sides
        ]
        self._probed: list[Array] = []

    def add_sweep(self) -> None:
        """Conditional means stand in for the draws: the same average with less noise."""
        for block, side in zip(self._block, self.chain.sides, strict=True):
            block += side.means
        self.chain.draw_effects()
        for window in self.chain.windows:
            window.summed += window.means
        self.samples += 1
        self._in_block += 1

    def close_block(self) -> None:
        n, k = self._in_block, self.factors
        users, items = (
            block[probe] / n for block, probe in zip(self._block, self._probes, strict=True)
        )
        self._probed.append(
            np.einsum("pf,pf->p", users[:, :k], items[:, :k]) + users[:, k] + items[:, k]
        )
        for side, block in enumerate(self._block):
            self._bias[side] += block[:, k]
            self._stacks[side] = np.hstack([self._stacks[side], block[:, :k] * f32(n**-0.5)])
            block[:] = 0
            self._note_uncertainty(side)
        if self._stacks[USERS].shape[1] > self.rank:
            self._cut_back()
        self.variance += 1 / self.chain.precision
        self.blocks, self._in_block = self.blocks + 1, 0

    def sampling_error(self) -> float:
        """The variance that more sweeps could remove from a prediction, over the noise's."""
        if self.blocks < 4:
            return np.inf
        return float(np.var(self._probed, axis=0, ddof=1).mean() / self.variance)

    def rows(self) -> tuple[float, list[Array]]:
        """The mean and each side's (γ, β), with what all of a row's ratings share moved into β."""
        shares = [side.counts / side.counts.sum() for side in self.chain.sides]
        self._block.clear()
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
        return mean, [
            np.column_stack([s * scale, b]) for s, b in zip(self._stacks, biases, strict=True)
        ]

    def _cut_back(self) -> None:
        """The best product of the allowed rank, with rows weighted by their counts."""
        roots = []
        for stack, side in zip(self._stacks, self.chain.sides, strict=True):
            gram = cross(stack, stack, side.counts / side.counts.sum())
            squares, turn = np.linalg.eigh(gram)
            roots.append(turn * np.sqrt(np.maximum(squares, 0)))
        left, strengths, right = np.linalg.svd(roots[USERS].T @ roots[ITEMS])
        # Weaker directions are float32's rounding.
        rank = max(min(self.rank, int(np.count_nonzero(strengths > 1e-5 * strengths[0]))), 1)
        scale = np.maximum(strengths[:rank], 1e-20) ** -0.5
        self._stacks[USERS] = product(self._stacks[USERS], roots[ITEMS] @ right[:rank].T * scale)
        self._stacks[ITEMS] = product(self._stacks[ITEMS], roots[USERS] @ left[:, :rank] * scale)

    def _note_uncertainty(self, side: int) -> None:
        own, other = self.chain.sides[side], self.chain.sides[1 - side]
        partners = other.as_partner().factors[:, : own.size]
        typical = cross(partners, partners, other.counts / other.counts.sum())
        back = np.linalg.inv(own.root)
        self.spectra[side] += np.maximum(np.linalg.eigvalsh(back @ typical @ back.T), 0)
        rows = own.drawn[:, : own.size]
        centre = rows.mean(axis=0, dtype=np.float64)
        covariance = cross(rows, rows) / len(rows) - np.outer(centre, centre)
        self.unknown_variance[side] += max((covariance * typical).sum(), 0)
        self.noise[side] += own.noise
        self.feature_precision[side] += own.feature_precision
