"""A page that loads nothing else, runs no script and names no user or item."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import matplotlib.style

from foretaste import __version__
from foretaste.data.ratings import Ratings
from foretaste.evaluation import readable, verdict
from foretaste.evaluation.holdout import few_known_users
from foretaste.evaluation.report import drawing, glossary, plots
from foretaste.evaluation.results import Evaluation
from foretaste.files import replacing
from foretaste.fitted.archive import PathLike
from foretaste.io.report import summary

MOST_LOSSES = 6
HOW_TO_READ = (
    "Bars are 95% intervals. Filled dots are the leader and the models within chance of it. A row "
    "of the table is bold only if its lead over all the others is real."
)


def write_report(
    evaluation: Evaluation, path: PathLike, commands: Mapping[str, str] | None = None
) -> None:
    """`commands` are the lines that fit the winners, each under its label."""
    data = evaluation.data
    with matplotlib.style.context(["default", drawing.STYLE]):
        sections = "\n".join(_sections(evaluation))
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        source=escape(Path(data.report.source).name if data.report else f"the {data.noun}s"),
        summary=escape(f"{summary(replace(data, report=None))} {readable.basis(evaluation)}"),
        verdict="".join(_verdict(evaluation, commands or {})),
        sections=sections,
        version=__version__,
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", errors="replace")


def _verdict(evaluation: Evaluation, commands: Mapping[str, str]) -> Iterator[str]:
    if evaluation.holdout.split == "time":
        users, counts = evaluation.cases["user"], evaluation.cases["user_ratings"]
        if note := few_known_users(users.to_numpy(), counts.to_numpy() > 0, evaluation.data.noun):
            yield _element("p", f"{note} Try holding out each user's last instead: --split last.")
    for sentences in filter(None, (verdict.on_ratings(evaluation), verdict.on_lists(evaluation))):
        yield _element("p", " ".join(sentences))
    for label, command in commands.items():
        yield _element("p", f"{label}:") + _element("pre", command)


def _sections(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.by_rmse:
        standings = readable.of_ratings(evaluation)
        figures = _estimates(evaluation, "rmse", evaluation.by_rmse, standings)
        yield _section(
            "Predicted ratings", HOW_TO_READ, figures, _table(standings), _terms(standings)
        )
    if evaluation.by_lists:
        tables = [readable.of_lists(evaluation, k) for k in evaluation.procedure.cutoffs]
        figures = _estimates(
            evaluation, evaluation.procedure.list_metric, evaluation.by_lists, tables[0]
        )
        captioned = (_table(standings, standings.caption) for standings in tables)
        yield _section("Recommendations", HOW_TO_READ, figures, *captioned, _terms(tables[0]))
    if isinstance(evaluation.data, Ratings) and evaluation.by_rmse:
        yield from _on_predictions(evaluation, evaluation.data)
    histories = [
        _figure(evaluation.names[m], plots.losses(evaluation.runs(m)[0].losses), f"loss {m}")
        for m in _with_losses(evaluation)
    ]
    if histories:
        yield _section(
            "Loss per iteration",
            "On the training part, or that of the first fold. Each model has its own objective, so "
            "compare shapes, not heights. A lower loss need not mean better answers: stopping "
            "early can be what keeps a model from overfitting, and only held-out data can tell.",
            histories,
        )
    yield _on_data(evaluation)


def _with_losses(evaluation: Evaluation) -> list[int]:
    models = dict.fromkeys(evaluation.by_rmse + evaluation.by_lists)
    return [model for model in models if len(evaluation.runs(model)[0].losses)][:MOST_LOSSES]


def _estimates(
    evaluation: Evaluation, metric: str, ranked: list[int], standings: readable.Standings
) -> list[str]:
    names, title = standings.cells["model"], verdict.METRIC_NAMES[metric]
    if metric == "rmse":
        caption = f"{title} (lower is better)"
    else:
        title = f"{title}@{evaluation.procedure.cutoffs[0]}"
        caption = f"{title} (higher is better)"
    values = [evaluation.estimate(metric, model) for model in ranked]
    figures = [_figure(caption, plots.estimates(names, values, standings.leading, gaps=False))]
    if len(ranked) > 1:
        gaps = [evaluation.lead(metric, ranked[0], model) for model in ranked]
        axes = plots.estimates(names, gaps, standings.leading, gaps=True)
        figures.append(_figure(f"Gap to the leader's {title}", axes))
    return figures


def _on_predictions(evaluation: Evaluation, ratings: Ratings) -> Iterator[str]:
    yield _section(
        "Where the errors are",
        "The best models and the baselines, by how much was known about the user and the item. "
        "The number of test ratings is in brackets. Small groups are merged with their neighbours.",
        [
            _figure(f"By the {side}'s training ratings", plots.error_by_count(evaluation, side))
            for side in ("user", "item")
        ],
    )
    leader = evaluation.by_rmse[0]
    cases = evaluation.predictions(leader), evaluation.cases["rating"].to_numpy(), ratings
    yield _section(
        "Predicted against actual",
        f"For {evaluation.names[leader]}. The first plot has the median, the middle half and the "
        "middle 90% of the predictions, which lean to the mean wherever the model is unsure. In "
        "the second, an unbiased model follows the diagonal.",
        [
            _figure("Predictions for each rating", plots.predictions_by_rating(*cases)),
            _figure("Ratings for each prediction", plots.ratings_by_prediction(*cases)),
        ],
    )
    if any(map(evaluation.coverage, evaluation.by_rmse)):
        yield _section(
            "Do the intervals hold?",
            "For intervals from 10% to 99%. Honest ones follow the diagonal; below it the model is "
            "too sure of itself. On a scale of steps, an interval holds its end ratings whole, and "
            "so is expected to hold more than its level.",
            [_figure("Coverage at each level", plots.calibration(evaluation))],
        )


def _on_data(evaluation: Evaluation) -> str:
    data, nouns = evaluation.data, f"{evaluation.data.noun}s"
    figures = [
        _figure(f"{nouns.capitalize()} for each {side}", plots.long_tail(counts, side))
        for side, counts in (("user", data.by_user.counts), ("item", data.item_counts))
    ]
    if isinstance(data, Ratings):
        figures.append(_figure("Ratings of each value", plots.rating_values(data)))
    return _section(f"The {nouns}", "The counts for users and items are on log scales.", figures)


def _section(heading: str, text: str, figures: list[str], *rest: str) -> str:
    """The heading and the text stay on one printed page with the first two figures."""
    first, more = (
        f'<div class="figures">{"".join(part)}</div>' for part in (figures[:2], figures[2:])
    )
    opening = f'<div class="opening">{_element("h2", heading)}{_element("p", text)}{first}</div>'
    return f"<section>{opening}{more * (len(figures) > 2)}{''.join(rest)}</section>"


def _figure(caption: str, axes: Any, salt: str = "") -> str:
    if axes is None:
        content = _element("p", "Too little to plot.")
    else:
        opening = f'<svg role="img" aria-label="{escape(caption)}"'
        content = drawing.svg(axes, salt or caption).replace("<svg", opening, 1)
    return f"<figure><figcaption>{_breakable(caption)}</figcaption>{content}</figure>"


def _table(standings: readable.Standings, caption: str = "") -> str:
    header = "".join(f'<th scope="col">{escape(name)}</th>' for name in standings.cells)
    body = "".join(
        f'<tr><th scope="row">{_breakable(name)}</th>'
        + "".join(_element("td", cell) for cell in cells)
        + "</tr>"
        for name, *cells in zip(*standings.cells.values(), strict=True)
    )
    has_winner = len(standings.leading) > sum(standings.leading) == 1
    table = '<table class="won">' if has_winner else "<table>"
    return (
        f'<div class="standings">{_element("p", caption) if caption else ""}'
        f'<div class="table" role="region" tabindex="0" aria-label="{escape(standings.caption)}">'
        f"{table}<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div></div>"
    )


def _terms(standings: readable.Standings) -> str:
    terms = {name: glossary.COLUMNS[name] for name in standings.cells if name != "model"}
    terms |= {n: text for n, text in glossary.BASELINES.items() if n in standings.cells["model"]}
    rows = (f"<div>{_element('dt', n)} {_element('dd', text)}</div>" for n, text in terms.items())
    return f"<dl>{''.join(rows)}</dl>"


def _breakable(name: str) -> str:
    return escape(name).replace(":", ":<wbr>").replace(",", ",<wbr>")


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"
