"""The scorer of BayesianFactors: averaged factors, with the link and priors that go with them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foretaste.data.interactions import Interactions
from foretaste.data.training import ITEMS, USERS, BySide, TrainingData
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.fitted.likelihood import Likelihood
from foretaste.fitted.priors import FixedPrior
from foretaste.fitted.ranking import FEWEST_TO_HIDE_AMONG
from foretaste.fitted.scorer import Revision
from foretaste.fitted.storage import SIDES
from foretaste.kernels.jit import Array, f32
from foretaste.kernels.modes import sites
from foretaste.models.bayes.cold_start import EXTRA_FACTORS
from foretaste.models.bayes.gaussian import Gaussian
from foretaste.models.bayes.implicit import ImplicitFeatures
from foretaste.models.bayes.link import Kept, Link, PosteriorVariance, RatedRows
from foretaste.models.bayes.prior import RowPrior
from foretaste.models.bayes.probit import OrderedProbit
from foretaste.models.bayes.solving import Editor
from foretaste.models.bayes.time_effects import TimeEffects

# On ml-latest-small, the implicit vector of an item with 5 to 9 users named one of them more often
# than guessing the busiest user did. From 10 on it did not.
FEWEST_FOR_VECTORS = 10
LINKS: dict[str, type[OrderedProbit | Gaussian]] = {"probit": OrderedProbit, "normal": Gaussian}


@dataclass(frozen=True, eq=False)
class Posterior(FactorScorer):
    """The sides' own priors are fixed: under a link, a row is no linear function of its ratings."""

    link: Link
    priors: tuple[RowPrior, RowPrior]
    counts: BySide  # of interactions
    time_effects: TimeEffects | None

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.link.likelihood

    def score_at(self, users: Array, items: Array, times: Array | None) -> tuple[Array, Array]:
        scores, without_neighbours = super().score_at(users, items, times)
        if times is not None and self.time_effects is not None:
            scores += self.spread * self.time_effects.at(users, times)
        return scores, without_neighbours

    def influence(
        self, user: int, history: Interactions, target: Array
    ) -> tuple[Array, Array, float]:
        """Near the user's row, each rating acts as a normal observation of its latent value."""
        owners, (users, items) = np.array([user], np.int32), self.sides
        rows = RatedRows(USERS, owners, history.rated())
        scores = ((self.score(*rows.pairs()) - self.mean) / self.spread).astype(f32)
        slopes, precisions = sites(self.link.observed(rows), scores)
        vectors = items.vectors[rows.ratings.indices].astype(np.float64)
        prior, bias = self.priors[USERS], float(users.embeddings.bias[user])
        mean = prior.means(history, owners)[0]
        weights, constant = prior.influence(mean, bias, vectors, precisions, target)
        return weights, vectors @ users.vectors[user] + slopes / precisions.clip(1e-30), constant

    def fold_in(self, history: Interactions) -> Self:
        unknown, users = np.full(history.n_users + 1, -1), self.sides[USERS]
        new = replace(
            self,
            sides=(replace(users, embeddings=users.embeddings.take(unknown)), self.sides[ITEMS]),
            link=self.link.take(unknown, None),
            priors=(self._newcomers_prior, self.priors[ITEMS]),
            time_effects=None,
        )
        owners = np.flatnonzero(history.counts).astype(np.int32)
        had = history if len(owners) == history.n_users else history.take(owners)
        kept = Kept.nothing(len(owners), self.priors[USERS].root)
        new._editor().solve(RatedRows(USERS, owners, had.rated()), had, kept)
        return new

    def revised(self, revision: Revision) -> Self:
        old, after = [np.append(rows, -1) for rows in revision.sources], revision.after
        moved = [
            None if revision.keeps_rows(s, len(self.sides[s])) else old[s] for s in (USERS, ITEMS)
        ]
        users, items = (self.priors[s].take(moved[1 - s], after, s) for s in (USERS, ITEMS))
        new = replace(
            self,
            sides=self.sides_after(revision),
            link=self.link.take(*old),
            priors=(users, items),
            counts=after.counts.interactions,
            time_effects=self.time_effects and self.time_effects.take(revision.sources[USERS]),
        )
        if revision.forgets and after.is_held:
            effects = new.time_effects and new.time_effects.within(after.ratings)
            new = replace(new, priors=new._rebuilt_priors(after.interactions), time_effects=effects)
        for side in USERS, ITEMS:
            is_reset = revision.sources[side] < 0
            if after.attributes[side] is not revision.before.attributes[side]:
                is_reset = is_reset | (after.counts.ratings[side] == 0)
            new._editor().reset(side, is_reset, after)
        if len(revision.touched[USERS]):
            new._editor().solve_touched(revision)
        return new

    def store(self, archive: Archive) -> None:
        stored = self if archive.with_ratings else self._without_traces()
        FactorScorer.store(stored, archive)
        stored.link.store(archive)
        for side, name in enumerate(SIDES):
            stored.link.variances[side].store(archive.section(name))
            stored.priors[side].store(archive.section(name).section("prior"))
        if stored.time_effects is not None:
            stored.time_effects.store(archive.section("time_effects"))

    @cached_property
    def _newcomers_prior(self) -> RowPrior:
        return replace(self.priors[USERS], side_effects=None)

    def _editor(self) -> Editor:
        return Editor(self.sides, self.link, self.priors)

    def _rebuilt_priors(self, had: Interactions) -> tuple[RowPrior, RowPrior]:
        """The SVD of who had what would give a forgotten user's items back."""
        users, items = ImplicitFeatures.learn(had, self.priors[USERS].implicit.vectors.shape[1])
        return (
            self.priors[USERS].with_features(*users, had),
            self.priors[ITEMS].with_features(*items, had.of_items(np.arange(had.n_items))),
        )

    def _without_traces(self) -> Self:
        """No times, no users' implicit vectors, and no factors that only a few partners set."""
        sides = self.sides[USERS].copy(), self.sides[ITEMS].copy()
        is_thin = [counts < FEWEST_TO_HIDE_AMONG for counts in self.counts]
        for side, prior in enumerate(self.priors):
            rows = np.flatnonzero(is_thin[side] & (self.counts[side] > 0))
            cold = prior.means(Interactions.empty(len(rows), 0), rows)[:, :-1]
            cold[:, -EXTRA_FACTORS:] = 0
            sides[side].embeddings.factors[rows, : self.factors] = cold
        hidden = self.counts[ITEMS] < FEWEST_FOR_VECTORS, np.ones(len(is_thin[USERS]), np.bool_)
        users, items = (
            replace(prior, implicit=prior.implicit.without(partners))
            for prior, partners in zip(self.priors, hidden, strict=True)
        )
        return replace(self, sides=sides, priors=(users, items), time_effects=None)


def restore_posterior(archive: Archive, data: TrainingData) -> Posterior:
    plain = FactorScorer.restore(archive, data.shape, lambda *_: FixedPrior())
    require(plain.factors >= EXTRA_FACTORS, "it has too few factors")
    for side in plain.sides:  # larger ones would make a row's equations singular
        require(max(side.vectors.max(), -side.vectors.min()) < 1e4, "factors are out of range")
    sections = [archive.section(name) for name in SIDES]
    by_user, by_item = map(PosteriorVariance.restore, sections, data.shape, strict=True)
    users, items = (
        RowPrior.restore(section.section("prior"), plain.factors + 1, data, side)
        for side, section in enumerate(sections)
    )
    require(archive.fact("link", str) in LINKS, "its link is unknown")
    kind, time_effects = LINKS[archive.fact("link", str)], None
    link = kind.restore(archive, plain.mean, plain.spread, (by_user, by_item))
    if "time_effects.windows" in archive:
        time_effects = TimeEffects.restore(archive.section("time_effects"), data.shape[USERS])
    counts = data.counts.interactions
    return Posterior(
        plain.mean, plain.spread, plain.sides, link, (users, items), counts, time_effects
    )
