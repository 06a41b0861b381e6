"""Item and user neighbours: one model, seen from either side."""

from dataclasses import dataclass
from typing import Any, ClassVar

from foretaste.checks import check_choice, check_number, check_whole
from foretaste.data.training import ITEMS, USERS, TrainingData
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.factor_scorer import FactorScorer
from foretaste.fitted.priors import RidgePrior
from foretaste.memory import check_memory
from foretaste.models.base import Model
from foretaste.models.bias import Bias
from foretaste.models.knn.scorer import MEASURES, KNNScorer, Rules
from foretaste.models.training import LocalTraining


class _CallableSetting(str):
    model: _KNN

    def __call__(self, a: Any, b: Any) -> float:
        return self.model._similarity(a, b)


class _Similarity:
    """`similarity` is a setting and a method: on a model it is the setting's text, callable."""

    def __get__(self, model: _KNN | None, owner: type) -> str:
        if model is None:
            return "pearson"
        setting = _CallableSetting(vars(model)["similarity"])
        setting.model = model
        return setting

    def __set__(self, model: _KNN, value: Any) -> None:
        vars(model)["similarity"] = str(value) if isinstance(value, _CallableSetting) else value


@dataclass(kw_only=True, eq=False, repr=False)
class _KNN(Model):
    side: ClassVar[int]
    needs_ratings = True

    k: int = 40
    similarity: Any = _Similarity()
    centering: str = "none"
    negatives: str = "drop"
    shrinkage: float = 0
    min_overlap: int = 1
    memory: int = 256 << 20

    def _check(self) -> None:
        check_whole("k", self.k, 1, 2**62)
        check_choice("similarity", vars(self)["similarity"], MEASURES)
        check_choice("centering", self.centering, ("none", "mean", "z-score", "baseline"))
        check_choice("negatives", self.negatives, ("drop", "keep"))
        check_number("shrinkage", self.shrinkage)
        check_whole("min_overlap", self.min_overlap, 1, 2**62)
        check_number("memory", self.memory)

    def learn(self, data: TrainingData) -> KNNScorer:
        stored = min(self.memory, 4 * data.shape[self.side] ** 2)
        check_memory(stored, f"Storing similarities with memory={self.memory:,}")
        baseline, facts = Bias().solve(LocalTraining.of(data.ratings))
        data.facts["regularization"] = facts["regularization"]
        scorer = KNNScorer.of(self._rules(), baseline, data.ratings)
        scorer.store_similarities()
        return scorer

    def restore(self, archive: Archive, data: TrainingData) -> KNNScorer:
        require(data.is_held, "its ratings are missing")
        baseline = FactorScorer.restore(archive, data.shape, RidgePrior.restore)
        return KNNScorer.of(self._rules(), baseline, data.ratings)

    def _rules(self) -> Rules:
        return Rules(side=self.side, **self.get_params())

    def _similarity(self, a: Any, b: Any) -> float:
        fitted = self.fitted
        assert isinstance(fitted.scorer, KNNScorer)
        row = fitted.scorer.similarity_row(fitted.known_row(self.side, a))
        return float(row[fitted.known_row(self.side, b)])


class ItemKNN(_KNN):
    """The user's ratings of the k items most similar to the target, weighted by similarity:

        f(u,i) = Σ s(i,j) r(u,j) / Σ |s(i,j)|

    Sarwar et al., "Item-based collaborative filtering recommendation algorithms" (2001).
    On a fitted model, `similarity(a, b)` gives s for two items.

    Args:
        k: The most neighbours that take part.
        similarity: "pearson", whose means and norms run over all of an item's raters; or
            "pearson-overlap", "cosine" or "msd", over the common raters alone.
        centering: "none", or average the deviations from each neighbour's "mean" or from the
            "baseline" (the bias model). "z-score" is "mean" in units of each item's deviation.
        negatives: "drop" or "keep" similarities of 0 or less.
        shrinkage: Multiplies s by (n − 1) / (n − 1 + shrinkage), for n common raters.
        min_overlap: With fewer common raters than this, s is 0.
        memory: Bytes for stored similarities. The rest are computed when needed.
    """

    name = "item-knn"
    side = ITEMS


class UserKNN(_KNN):
    """`ItemKNN` with the roles swapped: the item's ratings by the k most similar users.

    Resnick et al., "GroupLens" (1994).
    """

    name = "user-knn"
    side = USERS
