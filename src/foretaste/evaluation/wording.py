"""A comparison in words and rounded figures, for the terminal and the report alike."""

from typing import TYPE_CHECKING, Any

from foretaste.evaluation.metrics import CONFIDENCE, FEWEST_USERS
from foretaste.queries.predict import DEFAULT_LEVEL

if TYPE_CHECKING:
    from foretaste.evaluation.comparison import Comparison

Cells = dict[str, list[str]]  # by column

MANY_FALLBACKS = 0.1


def basis(comparison: "Comparison") -> str:
    n = len(comparison.cases)
    return f"Tested on {n:,} rating{'s' * (n != 1)}: {comparison.holdout}."


def error_cells(comparison: "Comparison") -> Cells:
    """The models from best to worst. A column with nothing to say is left out."""
    rows = ranked(comparison)
    return _columns(
        [
            {
                "model": row["model"],
                "rmse": f"{row['rmse']:.4f}",
                "±": _reach(row),
                "mae": f"{row['mae']:.4f}",
                "gap": "" if row is rows[0] else f"{row['gap']:+.4f}",
                "real": "" if row is rows[0] else _is_real(row),
                "fallbacks": f"{row['fallback_share']:.1%}",
                f"in {DEFAULT_LEVEL:.0%}": _share(row["interval_coverage"]),
                "fit s": f"{row['fit_seconds']:.3f}",
                "predict s": f"{row['predict_seconds']:.3f}",
            }
            for row in rows
        ]
    )


def list_cells(comparison: "Comparison") -> Cells:
    rows = comparison.table.sort("ndcg", descending=True, maintain_order=True).to_dicts()
    figures = "precision", "recall", "ndcg"
    return _columns(
        [
            {"model": row["model"]}
            | {name: f"{row[name]:.4f}" for name in figures}
            | {"catalogue": _share(row["catalogue_coverage"])}
            for row in rows
        ]
    )


def list_basis(comparison: "Comparison") -> str:
    return (
        f"Top {comparison.top} lists, where a hit is a test rating of {comparison.liked:g} or more."
    )


def verdict(comparison: "Comparison") -> list[str]:
    """Sentences on who leads, whether that is more than chance, and by how much it beats bias."""
    leader, *others = ranked(comparison)
    has_intervals = leader["rmse_low"] is not None
    claim = "the lowest RMSE," if others else "an RMSE of"
    span = f" ({_span(leader, 'rmse')})" if has_intervals else ""
    sentences = [f"{leader['model']} has {claim} {leader['rmse']:.4f}{span}."]
    if not has_intervals:
        sentences.append(f"With under {FEWEST_USERS} users in the test, that may be chance.")
    elif tied := [row["model"] for row in others if row["gap_low"] <= 0]:
        sentences.append(f"Its lead over {_listed(tied)} may be chance.")
    elif others:
        second = others[0]
        sentences.append(
            f"Its lead is real: {second['model']} is {second['gap']:.4f} behind "
            f"({_span(second, 'gap')})."
        )
    baselines = [row for row in others if row["model"] in ("bias", "mean") and row["gap"] > 0]
    if shares := [f"{row['gap'] / row['rmse']:.2%} below {row['model']}" for row in baselines]:
        sentences.append(f"Its error is {_listed(shares)}.")
    if (share := leader["fallback_share"]) >= MANY_FALLBACKS:
        sentences.append(
            f"{share:.0%} of its answers were fallbacks, for unknown ids or lack of neighbours."
        )
    return sentences


def ranked(comparison: "Comparison") -> list[dict[str, Any]]:
    return comparison.table[comparison.ranking].to_dicts()


def _columns(rows: list[dict[str, str]]) -> Cells:
    return {name: cells for name in rows[0] if any(cells := [row[name] for row in rows])}


def _reach(row: dict[str, Any]) -> str:
    return "" if row["rmse_low"] is None else f"{(row['rmse_high'] - row['rmse_low']) / 2:.4f}"


def _is_real(row: dict[str, Any]) -> str:
    return "" if row["gap_low"] is None else "yes" if row["gap_low"] > 0 else "no"


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _span(row: dict[str, Any], name: str) -> str:
    return f"{CONFIDENCE:.0%} interval {row[f'{name}_low']:.4f} to {row[f'{name}_high']:.4f}"


def _listed(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"
