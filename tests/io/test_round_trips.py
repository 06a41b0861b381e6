"""Any table, written in any form, reads back the same."""

import csv
import gzip
import io
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foretaste as ft
from foretaste.data import sorting
from foretaste.data.ids import Ids
from foretaste.io.writing import write_table

NAMES = ["user", "item", "rating", "time"]

numbers = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 5)
words = st.text("ab01 ,;|\t\n\"'=+-@.é김", min_size=1, max_size=6).filter(
    lambda text: text == text.strip() and any(letter in text for letter in "abé김")
)


@st.composite
def tables(draw):
    users, items = (draw(st.sampled_from([numbers, words])) for _ in range(2))
    row = st.tuples(users, items, st.floats(-100, 100), st.integers(10**8, 2 * 10**9))
    return draw(st.lists(row, min_size=1, max_size=12, unique_by=lambda row: row[:2]))


def read_back(content):
    return ft.read_ratings(io.BytesIO(content)).to_frame().rows()


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
@given(rows=tables(), cut=st.integers(0, 12))
def test_our_own_files(format, rows, cut):
    frame, out = pl.DataFrame(rows, NAMES, orient="row"), io.BytesIO()
    write_table(iter([frame[:cut], frame[cut:]]), out, format)
    assert read_back(out.getvalue()) == rows


@settings(max_examples=150)
@given(
    rows=tables(),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    end=st.sampled_from(["\n", "\r\n"]),
    order=st.permutations(range(4)),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_files_of_other_programs(rows, separator, quoting, end, order, pack):
    rows = [row for row in rows if not any(str(id)[0] == "'" for id in row)] or [(1, 2, 3, 4)]
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([row[n] for n in order] for row in [NAMES, *rows])
    if all(len({type(row[n]) for row in rows}) == 1 for n in (0, 1)):
        assert read_back(pack(out.getvalue().encode())) == rows


@pytest.mark.parametrize("duplicates", ["last", "mean"])
@given(st.lists(st.tuples(*[st.integers(1, 3)] * 4), min_size=1, max_size=19))
def test_repeats_agree_with_a_dictionary(duplicates, rows):
    seen = {}
    for user, item, rating, _ in sorted(rows, key=lambda row: row[3]):
        seen.setdefault((user, item), []).append(rating)
    expected = {
        pair: all[-1] if duplicates == "last" else np.mean(all) for pair, all in seen.items()
    }
    found = ft.read_ratings(rows, duplicates=duplicates).to_frame().rows()
    assert len(found) == len(expected)
    assert {row[:2]: row[2] for row in found} == pytest.approx(expected)


@pytest.mark.parametrize("n_items", [300, 2**31 - 1])
def test_sorting_agrees_with_numpy(n_items):
    random = np.random.default_rng(0)
    users, items = random.integers(2**14, size=600_000), random.integers(n_items, size=600_000)
    order = sorting.sort_pairs(sorting.pair_keys(users, items, n_items), 2**14, n_items)
    expected = np.lexsort((items, users))
    assert np.array_equal(order.positions, expected)
    assert np.array_equal(order.indices, items[expected])
    assert np.array_equal(np.diff(order.indptr), np.bincount(users))
    assert len(order.repeats) == len(users) - len(np.unique(users * n_items + items))


@pytest.mark.parametrize(("prefix", "gap"), [("", 1), ("", -(10**12)), ("é", 1)])
def test_many_ids_agree_with_numpy(prefix, gap):
    numbers = gap * np.random.default_rng(0).integers(30_000, size=300_000)
    column = prefix + pl.Series(numbers).cast(pl.String) if prefix else pl.Series(numbers)
    ids, rows = Ids.encode(column)
    distinct, expected = np.unique(column.to_list(), return_inverse=True)
    assert ids.values.tolist() == distinct.tolist()
    assert np.array_equal(rows, expected)
    assert np.array_equal(ids.rows(column), expected)


def test_sorted_input_needs_no_positions():
    assert ft.read_ratings([(1, 1, 3), (1, 2, 4), (2, 1, 5)]).positions is None


def test_formulas_stay_text_in_csv(tmp_path):
    ids = ["=1+1", "@a", "-x", "+1 555", "-5", "'=1", "'a", "<b>x</b>"]
    frame = pl.DataFrame({"user": ids, "item": -1, "rating": -2.5})
    write_table(frame, tmp_path / "out.csv")
    written = [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert written == ["'=1+1", "'@a", "'-x", "'+1 555", "-5", "''=1", "'a", "<b>x</b>"]
    assert ft.read_ratings(tmp_path / "out.csv").to_frame().rows() == frame.rows()
    write_table(frame, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == frame.to_dicts()


def test_formulas_stay_text_after_white_space_in_lists_and_in_names():
    cells = ["\t=1+1", "\r=1+1", " @a", "\n -x", " -5"]
    write_table(pl.DataFrame({"=name": cells, "because": [["=1", "b"]] * 5}), out := io.BytesIO())
    header, *rows = csv.reader(io.StringIO(out.getvalue().decode(), newline=""))
    assert header == ["'=name", "because"]
    assert rows == [[f"'{cell}" if cell != " -5" else cell, "'=1|b"] for cell in cells]
    assert ft.read_attributes(io.BytesIO(out.getvalue()), header=True).ids.row("\t=1+1") >= 0


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def frames():
        yield pl.DataFrame({"user": [1]})
        raise KeyboardInterrupt

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
