"""Model files of earlier formats, rewritten in memory into the current one."""

import numpy as np
import polars as pl

from foretaste.data.attributes import Attributes
from foretaste.fitted.archive import Archive, require
from foretaste.fitted.storage import SIDES, read_ids, read_text, store_attributes


def migrate(archive: Archive) -> None:
    """What is only moved here is checked when it is restored."""
    if archive.fact("format", int) == 1:
        _from_format_1(archive)


def _from_format_1(archive: Archive) -> None:
    for section in map(archive.section, SIDES):
        if "labels" in section:
            ids, text = read_ids(section, "label_ids"), read_text(section, "labels")
            require(len(ids) == len(text), "labels and their ids differ in number")
            store_attributes(Attributes(ids, np.array(text, object), pl.DataFrame()), section)
    if "basis" in (relevance := archive.section("relevance")):
        archive.put(ranker="pure-svd", ranker_settings={}, unranked=0)
        archive.section("ranker").put(
            basis=relevance.get("basis"), counts=archive.get("items.counts")
        )
        archive.section("high_rating").put(
            threshold=relevance.number("high"), deviation=relevance.number("deviation")
        )
