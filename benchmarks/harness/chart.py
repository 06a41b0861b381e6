"""The chart of RMSE against time."""

from pathlib import Path

from benchmarks.harness.section import Point


def draw(points: list[Point], path: Path) -> None:
    """One colour a job: our fits are filled, and a line leads to each peer's hollow one."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for number, job in enumerate(dict.fromkeys(point.job for point in points)):
        colour = f"C{number}"
        fits = [point for point in points if point.job == job]
        ours = [(fit.seconds, fit.rmse) for fit in fits if fit.library.startswith("foretaste")]
        axes.plot(*zip(*ours, strict=True), "o", color=colour, markersize=9, label=job, zorder=3)
        for fit in fits:
            if variant := fit.library.partition(", ")[2]:
                place = fit.seconds, fit.rmse
                axes.annotate(variant, place, (-9, -3), textcoords="offset points", ha="right")
        for peer in (fit for fit in fits if not fit.library.startswith("foretaste")):
            place = peer.seconds, peer.rmse
            axes.plot(*zip(ours[0], place, strict=True), color=colour, linewidth=1, alpha=0.35)
            axes.plot(*place, "o", color=colour, markerfacecolor="white", markersize=7)
            axes.annotate(peer.library, place, (0, 7), textcoords="offset points", ha="center")

    axes.set(xscale="log", xlabel="Seconds to fit", ylabel="Test RMSE")
    axes.set_title("MovieLens 1M: lower and further left is better", loc="left")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.08)
    axes.grid(alpha=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(title="foretaste (filled)", frameon=False, loc="upper right")
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed salt and no date keep the file the same until the figures change.
    with rc_context({"svg.hashsalt": "foretaste", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
