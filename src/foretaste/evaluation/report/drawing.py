"""Plots as inline SVG, small enough for a phone and coloured by the page's style sheet."""

import re
from io import StringIO
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Stand-ins, which `svg` replaces with the CSS variables of these names.
_NAMES = "text", "muted", "rule", "page", "lead", "second", "third", "fourth", "fifth"
COLOURS = {name: f"#00000{number}" for number, name in enumerate(_NAMES, 1)}
TEXT, MUTED, RULE, PAGE, LEAD = (COLOURS[name] for name in _NAMES[:5])

# Models in one plot differ in marker and in dashes, so that colour is never needed.
SERIES = [
    {"color": COLOURS[name], "marker": marker, "linestyle": dashes}
    for name, marker, dashes in zip(
        _NAMES[4:], "os^Dx", ("-", "--", ":", "-.", (0, (5, 4))), strict=True
    )
]

WIDTH = 3.7  # inches: 355 px, which is a 390 px screen less the margins
LINE = 0.17  # inches for a line of text
DIGIT = 0.64  # the width of one, as a share of the font size
STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": TEXT,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": ["DejaVu Sans", "sans-serif"],  # measured in the first, which is the wider
    "font.size": 9,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "svg.fonttype": "none",
    "text.color": TEXT,
    "text.parse_math": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


class _FittingLocator(MaxNLocator):
    """As many round ticks as have room for their labels. Matplotlib assumes short ones."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        room = 3 * self.axis.get_tick_space() / DIGIT  # type: ignore[union-attr]
        for n_bins in range(6, 0, -1):
            ticks = MaxNLocator(n_bins, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
            step, longest = ticks[1] - ticks[0], max(len(f"{round(tick, 12):g}") for tick in ticks)
            if room * step >= (longest + 1) * abs(vmax - vmin):
                break
        return ticks


def panel(height: float) -> Any:
    """The axes of a new figure."""
    axes = Figure((WIDTH, height), layout="constrained").subplots()
    axes.xaxis.set_major_locator(_FittingLocator())
    return axes


def svg(axes: Any, salt: str) -> str:
    """`salt` keeps the ids in this drawing apart from those in others on the page."""
    drawing = StringIO()
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        axes.figure.savefig(drawing, format="svg", transparent=True, metadata=metadata)
    text = re.sub(r'<g id="[^"]*"', "<g", "<svg" + drawing.getvalue().partition("<svg")[2])
    variables = {colour: f"var(--{name})" for name, colour in COLOURS.items()}

    def recoloured(tag: re.Match[str]) -> str:
        return re.sub(r"#00000\d(?=[;\"])", lambda found: variables.get(found[0], found[0]), tag[0])

    return re.sub(r"<[^>]*>", recoloured, text)


def wrapped(name: str, width: int, most_lines: int = 8) -> str:
    """A model's name in lines that break after a colon, a comma or a space where they can."""
    lines = [""]
    for piece in re.findall(rf"[^:, ]{{0,{width - 1}}}.", " ".join(name.split())):
        if len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    shown = "\n".join(line.strip() for line in lines[:most_lines])
    return shown + "…" * (len(lines) > most_lines)
