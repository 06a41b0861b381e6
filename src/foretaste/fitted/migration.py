"""Model files of earlier formats, rewritten in memory into the current one."""

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.storage import SCORER, SIDES, read_ids, read_text, store_attributes
from foretaste.kernels.jit import f32


def migrate(archive: Archive) -> None:
    """What is only moved here is checked when it is restored."""
    if archive.fact("format", int) == 1:
        _from_format_1(archive)


def _from_format_1(archive: Archive) -> None:
    archive.put(ties_by_id=True)
    for section in map(archive.section, SIDES):
        if "labels" in section:
            ids, text = read_ids(section, "label_ids"), read_text(section, "labels")
            require(len(ids) == len(text), "labels and their ids differ in number")
            store_attributes(Attributes(ids, np.array(text, object), pl.DataFrame()), section)
    if archive.fact("model", str) == "bayes":
        _bayes_from_format_1(archive.section(SCORER))
    if "basis" in (relevance := archive.section("relevance")):
        archive.put(ranker="pure-svd", ranker_settings={}, unranked=0)
        archive.section("ranker").put(
            basis=relevance.get("basis"), counts=archive.get("items.counts")
        )
        archive.section("high_rating").put(
            threshold=relevance.number("high"), deviation=relevance.number("deviation")
        )


def _bayes_from_format_1(scorer: Archive) -> None:
    """It keeps its normal likelihood. The two implicit features that it lacks get no weight."""
    scorer.put(link="normal", **{f"{side}.gain": 1.0 for side in SIDES})
    for prior in (scorer.section(f"{side}.prior") for side in SIDES):
        old = prior.section("company")
        vectors, centre = old.array("vectors", f32, None, None), old.array("centre", f32, None)
        coefficients = prior.array("coefficients", f32, 2 + len(centre), None)
        prior.put(coefficients=np.insert(coefficients, [2, 2], 0, axis=0))
        prior.section("implicit").put(
            vectors=vectors,
            half_count=0.0,
            popularity=np.zeros(len(vectors)),
            log_counts=old.get("log_counts"),
            centre=np.insert(centre, [0, 0], 0),
        )
    if "windows" in (old := scorer.section("occasions")):
        scorer.section("time_effects").put(windows=old.get("windows"), **old.all_arrays())
