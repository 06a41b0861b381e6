"""How far typed words are from each of many titles, in edits.

An edit adds, drops or changes a letter, or swaps two neighbours (optimal string alignment).
"""

import numpy as np
import polars as pl
lazy from rapidfuzz import distance, process

from foretaste.kernels.jit import Array

MOST_EDITS = 2  # within one word, or one title taken whole
MOST_WORDS = 16  # of the typed text; each costs a pass over the vocabulary


class WordIndex:
    """The titles that hold each word. Words are sorted, so those with one prefix lie together."""

    def __init__(self, titles: pl.Series) -> None:
        pairs = titles.str.split(" ").to_frame("word").with_row_index("title").explode("word")
        postings = pairs.drop_nulls().group_by("word").agg("title").sort("word")
        self.n_titles, self.words = len(titles), postings["word"]
        self.indptr = np.append(0, postings["title"].list.len().to_numpy().cumsum(dtype=np.int64))
        self.indices = postings["title"].explode().drop_nulls().to_numpy()

    def edits(self, text: str, *, typos: bool) -> Array:
        """For each title, the edits that make every typed word start one of its words.

        A word that the title lacks costs all its letters. A number must be exact and whole.
        """
        total = np.zeros(self.n_titles, np.int32)
        for word in [*dict.fromkeys(text.split())][:MOST_WORDS]:
            own = np.full(self.n_titles, len(word), np.int32)
            if typos and len(word) > 2 and not word.isdecimal():
                limit = 1 if len(word) < 8 else MOST_EDITS
                near, distances = within(word, self.words, limit)
                for place in np.argsort(-distances):
                    own[self._titles(near[place], near[place] + 1)] = distances[place]
            beyond = word + (" " if word.isdecimal() else "\U0010ffff")
            first, end = self.words.search_sorted(pl.Series([word, beyond]))
            own[self._titles(first, end)] = 0
            total += own
        return total

    def _titles(self, first_word: int, end_word: int) -> Array:
        return self.indices[self.indptr[first_word] : self.indptr[end_word]]


def within(text: str, choices: pl.Series, limit: int) -> tuple[Array, Array]:
    """The places of the choices that are at most `limit` edits away, and their distances."""
    places = choices.str.len_chars().is_between(len(text) - limit, len(text) + limit).arg_true()
    [edits] = process.cdist(
        [text],
        choices.gather(places).to_list(),
        scorer=distance.OSA.distance,
        score_cutoff=limit,
        dtype=np.int32,
    )
    return places.to_numpy()[edits <= limit], edits[edits <= limit]
