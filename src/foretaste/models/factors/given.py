"""A fitted factor model made from vectors that were learned elsewhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foretaste.checks import is_number, refuse
from foretaste.data.ids import UNKNOWN, Ids, plain_id
from foretaste.data.training import TrainingData
from foretaste.errors import ForetasteError
from foretaste.fitted.factor_scorer import FactorScorer, Side
from foretaste.fitted.priors import Penalty, RidgePrior
from foretaste.kernels.jit import Array
lazy from foretaste.io.columns.scales import checked_scale

ById = Mapping[Any, Any]


def from_vectors(
    vectors: tuple[Any, Any], biases: tuple[ById | None, ById | None], scale: Any, mean: float
) -> tuple[TrainingData, FactorScorer]:
    low, high = checked_scale(scale)
    if not is_number(mean):
        refuse("mean", "a number", mean)
    noise = ((high - low) / 5) ** 2 or 1.0
    ids, sides = [], []
    for name, given, given_bias in zip(("user", "item"), vectors, biases, strict=True):
        given = _by_id(f"{name}_factors", given)
        ids.append(_ids(f"{name}_factors", given))
        factors = _in_rows(f"{name}_factors", given, ids[-1], 2)
        bias, biased = np.zeros(len(factors)), given_bias is not None
        if given_bias is not None:
            bias = _in_rows(f"{name}_bias", given_bias, ids[-1], 1)
        # The penalty for rows that are solved later matches the size of the given ones.
        prior = RidgePrior(_penalty(noise, factors), _penalty(noise, bias) if biased else None)
        sides.append(Side.from_rows(factors, bias, prior, 0 if biased else factors.mean(axis=0)))
    users, items = sides
    if users.factors != items.factors:
        raise ForetasteError(
            f"User vectors have {users.factors} entries and item vectors {items.factors}; "
            "they must be equally long."
        )
    data = TrainingData.blank((ids[0], ids[1]), (low, high))
    return data, FactorScorer(float(mean), 1.0, (users, items))


def _by_id(name: str, given: Any) -> ById:
    """Spark's frame of `id` and `features` as a mapping, from Spark, pandas, Polars or Arrow."""
    columns = getattr(given, "column_names", getattr(given, "columns", None))
    if columns is None:
        return given
    if not {"id", "features"} <= set(columns):
        raise ForetasteError(f"As a frame, {name} needs the columns id and features.")
    if hasattr(given, "toLocalIterator"):
        rows = [(row["id"], row["features"]) for row in given.toLocalIterator()]
    else:
        ids, vectors = (np.asarray(given[column]).tolist() for column in ("id", "features"))
        rows = list(zip(ids, vectors, strict=True))
    if len(by_id := dict(rows)) < len(rows):
        raise ForetasteError(f"{name} has one id twice.")
    return by_id


def _ids(name: str, given: ById) -> Ids:
    if not hasattr(given, "keys") or len(given) == 0:
        refuse(name, "a mapping {id: vector} that is not empty", given)
    plain = [plain_id(id) for id in given]
    if all(isinstance(id, int) and abs(id) < 2**63 for id in plain):
        ids = Ids(np.unique(np.array(plain, np.int64)))
    else:
        ids = Ids(np.array(sorted(set(map(str, plain))), object))
    if len(ids) < len(given):
        raise ForetasteError(f"{name} has one id twice, once as a number and once as text.")
    return ids


def _in_rows(name: str, given: ById, ids: Ids, dimensions: int) -> Array:
    try:
        values = np.array(list(given.values()), np.float64)
    except AttributeError, TypeError, ValueError:
        values = np.array(np.nan)
    if values.ndim != dimensions or not (np.abs(values) < 1e15).all():
        kind = (
            "vectors of finite numbers, all of one length" if dimensions == 2 else "finite numbers"
        )
        raise ForetasteError(f"{name} must map ids to {kind}.")
    rows = ids.rows(given.keys())
    if UNKNOWN in rows:
        raise ForetasteError(f"{name} has {list(given)[rows.argmin()]!r}, which has no vector.")
    out = np.zeros((len(ids), *values.shape[1:]))
    out[rows] = values
    return out


def _penalty(noise: float, values: Array) -> Penalty:
    return Penalty(float(noise / max(np.square(values).sum() / max(values.size, 1), 1e-6 * noise)))
