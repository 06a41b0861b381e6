"""Containers, frames and limits."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import uuid
import zipfile
from compression import zstd
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xlsxwriter

import foretaste as ft
from foretaste.io import limits, sources
from foretaste.io.formats import tables as formats
from foretaste.io.reading import read_pairs
from foretaste.io.table import NoRowsError

pytestmark = pytest.mark.filterwarnings("ignore:.*count as two items")

TWO = [(1, 10, 3.5), (2, 10, 0.5)]
COLUMNS = {"user": [1, 2], "item": [10, 10], "rating": [3.5, 0.5]}
CSV = b"user,item,rating\n1,10,3.5\n2,10,0.5\n"


def rows(source, **options):
    return ft.read_ratings(source, **options).to_frame().rows()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "dd/mm/yy"}) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for n, row in enumerate(cells):
                sheet.write_row(n, 0, row)
                if "#DIV/0!" in row:
                    sheet.write_formula(n, row.index("#DIV/0!"), "=1/0", None, "#DIV/0!")
    return out.getvalue()


@pytest.mark.parametrize("packer", [gzip, bz2, lzma, zstd])
def test_compressed_files(read, refusal, packer):
    assert read(packer.compress(CSV)) == TWO
    assert "cut short" in refusal(packer.compress(CSV)[:-9])


@pytest.mark.parametrize("mapped_from", [1, 2**22])
def test_files_read_the_same_from_memory_and_from_disk(tmp_path, monkeypatch, mapped_from):
    monkeypatch.setattr(formats, "_SLICE_ROWS", 1)
    monkeypatch.setattr(sources, "_MAPPED_FROM", mapped_from)
    frame = pl.DataFrame(COLUMNS).with_columns(time=pl.datetime(2024, 1, 31))
    for form in ("parquet", "ipc", "csv", "ndjson"):
        getattr(frame, f"write_{form}")(path := tmp_path / f"[{form}]")
        assert rows(path) == [(*row, 1706659200) for row in TWO]
    pl.DataFrame(COLUMNS | {"rating": [None, 2.0]}).write_parquet(path := tmp_path / "gaps")
    assert rows(path) == [(2, 10, 2)]


def test_a_folder_or_zip_as_movielens_ships_it(saved, tmp_path):
    members = {
        "ml/README.txt": "About",
        "ml/ratings.csv": CSV,
        "ml/tags.csv": "userId,movieId,tag\n1,10,fun\n",
        "ml/movies.csv": "movieId,title\n10,Up\n",
        "__MACOSX/ml/._ratings.csv": "\0",
    }
    for name, content in members.items():
        saved(content, name)
    folder = tmp_path / "ml"
    archive = saved(zipped(members), "ml.zip")
    for source in (folder, archive, archive / "ratings.csv"):
        assert rows(source) == TWO
    assert (
        list(ft.read_attributes(archive).labels)
        == list(ft.read_attributes(folder).labels)
        == ["Up"]
    )


def test_an_archive_with_several_candidates_asks(refusal):
    assert "'test.csv', 'train.csv'" in refusal(zipped({"train.csv": CSV, "test.csv": CSV}))


def test_part_files(saved, refusal):
    first = saved("item,user,rating\n10,1,3.5\n", "out/part-2.csv")
    second = saved("10,2,0.5\n", "out/part-10.csv")
    saved("item,user,rating\n", "out/part-11.csv")
    saved("", "out/part-12.csv")
    saved("", "out/_SUCCESS")
    for source in ([first, second], first.parent, str(first.parent / "part-*.csv")):
        assert rows(source) == TWO
    assert rows([first, saved("user,item,rating\n007,10,1\n")]) == [("1", 10, 3.5), ("007", 10, 1)]
    assert "ratings.csv, line 2" in refusal([first, saved("user,item,rating\n2,10,x\n")])


def test_standard_input_and_streams(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV))))
    assert rows("-") == rows(io.BytesIO(CSV)) == rows(io.StringIO(CSV.decode())) == TWO


def test_a_missing_file(refusal, tmp_path):
    assert "no such file" in refusal(tmp_path / "nothing.csv")


def test_spreadsheets(read, refusal):
    table = [["March"], [], ["user", "item", "rating", "date"], [1, "010", 3.5, date(2024, 1, 31)]]
    assert read(workbook(Notes=[["Hello"]], Data=table)) == [(1, "010", 3.5, 1706659200)]
    both = workbook(Old=table, New=TWO)
    assert "sheet=" in refusal(both)
    assert read(both, sheet="New") == read(both, sheet=1) == TWO
    assert "row 4" in refusal(workbook(Data=[[], *TWO, [3, 10, "good"]]))
    assert "row 3" in refusal(workbook(Data=[*TWO, [3, 10, "#DIV/0!"]]))
    assert "is empty" in refusal(workbook(Data=[]))
    matrix = workbook(Data=[[None, "Up", "Heat"], ["ana", 5, None], ["bo", None, 2]])
    assert read(matrix, layout="users-by-items") == [("ana", "Up", 5), ("bo", "Heat", 2)]


@pytest.mark.parametrize(
    "source",
    [
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pl.DataFrame(TWO, orient="row"),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS, index=[7, 3]),
        pd.DataFrame(TWO),
        pd.DataFrame(COLUMNS).set_index(["user", "item"]),
        pd.DataFrame(COLUMNS).set_index(["user", "item"])["rating"],
        pd.DataFrame(COLUMNS).astype({"user": "Int32", "item": "float32", "rating": object}),
        pd.DataFrame(COLUMNS).astype({"user": "category", "item": "uint64"}),
        pa.table(COLUMNS),
        COLUMNS,
        TWO,
        [(np.int8(1), 10.0, Decimal("3.5")), (2, np.uint64(10), "0.5")],
        [dict(zip(COLUMNS, row, strict=True)) for row in TWO],
        list(pd.DataFrame(COLUMNS).itertuples()),
        np.array(TWO),
        pd.DataFrame(COLUMNS).to_records(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_frames_and_rows(source):
    frame = ft.read_ratings(source).to_frame()
    assert frame.rows() == TWO
    assert frame.dtypes == [pl.Int64, pl.Int64, pl.Float64]
    assert read_pairs(source).rows() == [(1, 10), (2, 10)]


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["7", " 8"], ["7", " 8"]),
        ([7, "ana"], ["7", "ana"]),
        ([2**63, 1], [str(2**63), "1"]),
        ([2**200, 1], [str(2**200), "1"]),
        ([1.5, 2.0], ["1.5", "2"]),
        ([uuid.UUID(int=1), uuid.UUID(int=2)], [str(uuid.UUID(int=n)) for n in (1, 2)]),
        ([b"ab", b"\xff"], ["ab", "ff"]),
        (pd.Categorical(["b", "a"]), ["b", "a"]),
    ],
)
def test_ids_of_any_type(ids, expected):
    for source in (pd.DataFrame(COLUMNS | {"user": ids}), zip(ids, [1, 1], [3, 4], strict=True)):
        ratings = ft.read_ratings(source)
        assert ratings.to_frame()["user"].to_list() == expected
        assert (ratings.users.rows(list(ids)) >= 0).all()


def test_frames_that_cannot_be_trusted(refusal):
    assert "row 1: the user is missing" in refusal(pd.DataFrame(COLUMNS | {"user": [1, None]}))
    assert "may have merged" in refusal(pl.DataFrame(COLUMNS | {"user": [1.0, 2.0**53]}))
    assert "not a row like the others" in refusal([(1, 10, 3), (2, 10)])
    assert "no ratings" in refusal([])
    assert "Cannot read ratings from int" in refusal(7)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_a_sparse_matrix_keeps_explicit_zeros(form):
    matrix = scipy.sparse.coo_array(([0.0, 4.0], ([0, 2], [1, 3]))).asformat(form)
    assert rows(matrix) == rows(matrix, layout="users-by-items") == [(0, 1, 0), (2, 3, 4)]
    assert rows(matrix, layout="items-by-users") == [(1, 0, 0), (3, 2, 4)]


def test_matrices_in_memory():
    pivot = pd.DataFrame([(7, 10, 5.0), (9, 11, 2.0)]).pivot(index=0, columns=1, values=2)
    for source in (pivot, pl.from_pandas(pivot.rename_axis("user").reset_index())):
        assert rows(source, layout="users-by-items") == [(7, 10, 5), (9, 11, 2)]
    assert rows(pivot.to_numpy(), layout="users-by-items") == [(0, 0, 5), (1, 1, 2)]


def test_ratings_own_their_memory():
    values, times = np.array([3, 4], np.float32), np.array([5, 6])
    ratings = ft.read_ratings(COLUMNS | {"rating": values, "time": times})
    values[:], times[:] = 0, 0
    assert ratings.to_frame().rows() == [(1, 10, 3, 5), (2, 10, 4, 6)]


def test_pairs_keep_order_repeats_and_times(saved):
    pairs = [("bo", 2), ("ana", 1), ("bo", 2)]
    assert read_pairs(pairs).rows() == read_pairs(saved("bo,2\nana,1\nbo,2\n")).rows() == pairs
    assert read_pairs(saved("1,10,good,5\n")).rows() == [(1, 10, 5)]
    assert read_pairs(saved("item,date,user\n10,1970-01-02,1\n")).rows() == [(1, 10, 86_400)]
    assert read_pairs(saved("1,10,1970-01-02\n")).rows() == [(1, 10, 86_400)]
    assert read_pairs(saved("ana,Toy Story\nbo,The Third Man\n"))["item"][1] == "The Third Man"
    assert read_pairs(ft.read_ratings(TWO[::-1])).rows() == [(2, 10), (1, 10)]
    assert read_pairs([]).shape == (0, 2)


def test_reading_needs_neither_pyarrow_nor_unstable_polars(saved):
    files = [
        saved(workbook(A=[], B=[[None, "user", "item", "rating"], [None, 1, "Up", 3]]), "a.xlsx"),
        saved("user,item,rating,note\n1,Up,3\n2,Up,4,good\n", "b.csv"),
        saved(workbook(A=[], B=[[], [None, 1, "Up", 3], [None, 2, "Up", "#DIV/0!"]]), "c.xlsx"),
    ]
    script = (
        "import sys; sys.modules['pyarrow'] = None; import foretaste as ft\n"
        "for file in sys.argv[1:]: print(len(ft.read_ratings(file)))"
    )
    environment = os.environ | {
        "POLARS_WARN_UNSTABLE": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-W", "error", "-c", script, *files]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "1\n2\n", done.stderr
    assert "row 3: the rating '#ERROR!'" in done.stderr


def test_limits(refusal, monkeypatch):
    assert "line 2: the line is longer" in refusal(b"1,2,3\n" + b"x" * (limits.LONGEST_LINE + 1))
    assert "the limit is 200,000" in refusal("1," * limits.MOST_COLUMNS + "1")
    assert "far shorter" in refusal("user,item,rating" + ",x" * 5_000 + "\n1,2,3" * 5_000)
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**20)
    for packed in (gzip.compress(CSV * 100_000), zipped({"ratings.csv": CSV * 100_000})):
        assert "unpacks to more than" in refusal(packed)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("ml-100k/u.data", {}, (100_000, 943, 1_682, 3.5299)),
        ("ml-100k", {}, (100_000, 943, 1_682, 3.5299)),
        ("ml-latest-small", {}, (100_836, 610, 9_724, 3.5016)),
        ("movietweetings/ratings.dat", {}, (100_000, 16_554, 10_506, 7.3248)),
        ("filmtrust.txt", {}, (35_494, 1_508, 2_071, 3.0027)),
        (
            "bookcrossing.csv",
            {"encoding": "latin-1", "missing": [0]},
            (15_111, 3_149, 12_580, 7.5773),
        ),
        ("amazon-magazines.csv", {"user": 1, "item": 0}, (546, 535, 22, 3.9396)),
        (
            "jester-500.csv",
            {"layout": "users-by-items", "missing": [99], "skip_columns": [0]},
            (35_861, 500, 100, 0.9313),
        ),
    ],
)
def test_published_files(real_data, name, options, expected):
    ratings = ft.read_ratings(real_data / "files" / name, **options)
    mean = round(ratings.to_frame()["rating"].mean(), 4)
    assert (len(ratings), ratings.n_users, ratings.n_items, mean) == expected


@pytest.mark.parametrize(
    ("name", "options", "flag"),
    [
        ("bookcrossing.csv", {}, "encoding="),
        ("bookcrossing.csv", {"encoding": "latin-1"}, "missing=0"),
        ("jester-500.csv", {}, "layout="),
        ("jester-500.csv", {"layout": "users-by-items", "skip_columns": 0}, "missing=99"),
        ("jester-500.csv", {"layout": "users-by-items", "missing": 99}, "skip_columns="),
    ],
)
def test_published_files_say_what_they_need(real_data, refusal, name, options, flag):
    assert flag in refusal(real_data / "files" / name, **options)


@pytest.mark.parametrize("reader", [ft.read_ratings, ft.read_events, ft.read_attributes])
def test_every_empty_source_says_that_it_has_no_rows(saved, reader):
    """`update` takes this one error for "nothing new"."""
    pl.DataFrame(COLUMNS).clear().write_parquet(out := io.BytesIO())
    parquet = out.getvalue()
    header = b"user,item,rating\n"
    for content in (
        b"",
        header,
        header + b"\n" * 200,
        b"# none\n",
        b"[]",
        b"[[], []]",
        gzip.compress(b""),
        parquet,
    ):
        with pytest.raises(NoRowsError):
            reader(saved(content))
        assert len(reader([saved(content, "a"), saved(CSV, "b")])) > 0
    with pytest.raises(NoRowsError):
        reader(pd.DataFrame(COLUMNS)[:0])
