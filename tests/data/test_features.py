"""Attributes as sparse features, merged with later rows, and stored."""

import io
import json

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer

import foretaste as ft
from foretaste.data.attributes import Attributes
from foretaste.data.features import FeatureEncoder

FILMS = {
    "item": ["a", "b", "c", "d"],
    "title": ["Ash", None, "Cove", "Dune"],
    "genres": [["x", "y"], ["x"], None, ["y", "z", "x"]],
    "studio": ["Smith, Jones", "Smith, Jones", "7", "7"],
    "year": [1990, 2000, None, 2020],
    "plot": ["A cat and a dog, and one cat more", "The dog bites the man", "One man and cat", None],
    "vector": [[1.0, 0.5], [3.0, 0.5], None, [2.0, 2.0]],
}


def films(**changes):
    return ft.read_attributes(FILMS | changes, text="plot")


def dense(encoder, table):
    indptr, indices, data = encoder.encode(table)
    assert data.dtype == np.float32
    return csr_array((data, indices, indptr), (len(table), encoder.n_features)).toarray()


def features(column, **options):
    attributes = ft.read_attributes({"item": range(len(column)), "c": column}, **options)
    return dense(FeatureEncoder.fit(attributes), attributes.table)


def test_each_kind_of_column():
    half = 0.5**0.5
    assert features(FILMS["genres"]) == pytest.approx(
        np.array([[half, half], [1, 0], [0, 0], [half, half]])
    )
    assert features(FILMS["year"]).tolist() == [
        [-0.5, 1, 0, 0],
        [0, 0, 1, 0],
        [0] * 4,
        [0.5, 0, 0, 1],
    ]
    centred = np.array([[-1, -0.5], [1, -0.5], [0, 0], [0, 1]])
    assert features(FILMS["vector"]) == pytest.approx(centred / np.sqrt(3.5 / 3))
    assert FeatureEncoder.fit(films()).groups.tolist() == [0, 0, 1, 1, 2, 3, 3, 3, *[4] * 5, 5, 5]


def test_words_are_weighed_by_tf_idf():
    texts = FILMS["plot"][:3]
    counts = CountVectorizer(min_df=2).fit_transform(texts).toarray()
    weights = (counts > 0) * (1 + np.log(counts.clip(1))) * np.log(4 / (counts > 0).sum(axis=0))
    expected = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    assert features(texts, text="c") == pytest.approx(expected)


@pytest.mark.parametrize(
    "texts",
    [
        ["宇宙飞船去火星探险的故事", "孤独的宇宙飞船漂流很久了", "厨房里做饭烧菜很开心啊"],
        [
            "우주선이 화성으로 떠나는 긴 이야기",
            "고장 난 우주선을 고치는 사람들",
            "부엌에서 요리를 배우며 산다",
        ],
        ["ยานอวกาศเดินทางไปดาว", "ซ่อมยานอวกาศที่พัง", "ทำขนมในครัวกับแม่"],
        ["अंतरिक्ष यान मंगल पर जाता है", "टूटा हुआ अंतरिक्ष यान भटक गया", "रसोई में खाना बनाना सीखते लोग"],
    ],
)
def test_text_in_any_script_is_found_and_compared(texts):
    rows = features(texts)
    assert rows[0] @ rows[1] > 0.5 > rows[0] @ rows[2]


def test_a_few_later_rows_are_encoded_as_the_first_were():
    encoder = FeatureEncoder.fit(old := films())
    later = 'item,genres,studio,year,vector,new\ne,"y, x",7,2020,"[2. 2.]",q\n'
    expected = dense(encoder, old.table.drop("plot"))[3]
    for like in (None, old):
        new = ft.read_attributes(io.StringIO(later), like=like)
        assert dense(encoder, new.table)[0].tolist() == expected.tolist()
        assert old.merged(new).table.row(4) == (["y", "x"], "7", 2020, None, [2, 2], "q")
    with pytest.raises(ft.ForetasteError, match="'vector' held lists of 2 numbers"):
        encoder.encode(pl.DataFrame({"vector": [[1.0, 2.0, 3.0]]}))


def test_a_newer_table_replaces_only_what_it_has():
    merged = films().merged(
        ft.read_attributes({"item": ["b", "c"], "name": ["Bay", None], "year": [1, 2]})
    )
    assert merged.labels.tolist() == ["Ash", "Bay", "Cove", "Dune"]
    assert merged.table["year"].to_list() == [1990, 1, 2, 2020]
    assert merged.table.drop("year").equals(films().table.drop("year"))
    assert merged.text == ("plot",)


def test_tables_and_encoders_are_stored_whole():
    old = films(genres=[["x", "김"], [], None, ["김", "x"]])
    encoder = FeatureEncoder.fit(old)
    facts, arrays = old.state()
    again = Attributes.restore(json.loads(json.dumps(facts)), arrays)
    assert again.table.equals(old.table) and again.table.schema == old.table.schema
    assert repr(again) == repr(old) and again.labels.tolist() == FILMS["title"]
    facts, arrays = encoder.state()
    restored = FeatureEncoder.restore(json.loads(json.dumps(facts)), arrays)
    assert np.array_equal(dense(restored, old.table), dense(encoder, old.table))


@pytest.mark.parametrize("kind", [Attributes, FeatureEncoder])
def test_damaged_state_is_refused(kind):
    facts, arrays = (films() if kind is Attributes else FeatureEncoder.fit(films())).state()
    for name, array in arrays.items():
        for damaged in (array[:1], array.astype(np.float16), array[None]):
            with pytest.raises(ft.ForetasteError, match="damaged"):
                kind.restore(facts, arrays | {name: damaged})


def test_what_is_left_out_is_said():
    rows = range(30)
    table = {
        "item": rows,
        "plot": [f"The story, long and sad, of number {n}" for n in rows],
        "cast": ["|".join(f"Actor Number{n % k}" for k in (7, 11, 13)) for n in rows],
        "link": [f"https://example.org/{n}" for n in rows],
        "empty": [None] * 30,
    }
    with pytest.warns(ft.ForetasteWarning, match="Nothing is learned from 'link'"):
        attributes = ft.read_attributes(table)
    assert repr(attributes) == (
        "<Attributes: 30 rows, no labels, 2 attributes (plot: text, cast: categories); "
        "left out: link (differs in nearly every row), empty (empty)>"
    )
