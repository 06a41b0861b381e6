"""A comparison as one page that loads nothing else, runs no script and names no user or item."""

from base64 import b64encode
from dataclasses import replace
from html import escape
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

import matplotlib.style
from matplotlib.figure import Figure

from foretaste import __version__
from foretaste.evaluation import plots, wording
from foretaste.files import replacing
from foretaste.fitted.archive import PathLike
from foretaste.io.report import summary

if TYPE_CHECKING:
    from foretaste.evaluation.comparison import Comparison


def write_report(comparison: "Comparison", path: PathLike, command: str | None = None) -> None:
    """`command` is the line that fits the winner."""
    ratings, leader = comparison.ratings, comparison.specs[comparison.ranking[0]]
    with matplotlib.style.context(["default", plots.STYLE]):
        figures = {
            "models": _image(plots.models(comparison), "Each model's RMSE and gap to the leader"),
            "counts": _image(plots.error_by_count(comparison), "RMSE by number of ratings"),
            "fit": _image(plots.predicted_against_actual(comparison), "Predicted against actual"),
            "calibration": _image(plots.calibration(comparison), "Coverage at each level")
            or _element("p", "None of these models has intervals. bayes has."),
            "losses": _image(plots.losses(comparison), "Loss after each iteration")
            or _element("p", "None of these models is fitted in iterations."),
            "shape": _image(plots.shape(ratings), "How the ratings are spread"),
        }
    texts = {
        "source": Path(ratings.report.source).name if ratings.report else "the ratings",
        "summary": summary(replace(ratings, report=None)),
        "basis": wording.basis(comparison),
        "verdict": " ".join(wording.verdict(comparison)),
        "leader": leader,
        "version": __version__,
    }
    page = Template(files(__package__).joinpath("report.html").read_text("utf-8")).substitute(
        figures | {name: escape(text) for name, text in texts.items()},
        command=_element("pre", command) if command else "",
        errors=_table(wording.error_cells(comparison)),
        lists=_lists(comparison) if comparison.top else "",
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", errors="replace")


def _lists(comparison: "Comparison") -> str:
    heading = _element("h2", "Recommendations") + _element("p", wording.list_basis(comparison))
    return heading + _table(wording.list_cells(comparison))


def _table(cells: wording.Cells) -> str:
    header = "".join(_element("th", name) for name in cells)
    rows = zip(*cells.values(), strict=True)
    body = "".join(f"<tr>{''.join(_element('td', cell) for cell in row)}</tr>" for row in rows)
    return f'<div class="table"><table><thead><tr>{header}</tr></thead>{body}</table></div>'


def _image(figure: Figure | None, description: str) -> str:
    if figure is None:
        return ""
    drawing = BytesIO()
    figure.savefig(drawing, format="svg", metadata={"Date": None})
    encoded = b64encode(drawing.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{encoded}">'


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"
