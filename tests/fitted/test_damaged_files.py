"""Whatever is wrong with a file, it is refused with one clear error, or does no harm."""

import json
import pickle
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save

import foretaste as ft
from foretaste.fitted.archive import FORMAT_VERSION, Archive
from foretaste.models.catalog import EVERY, RANKERS, from_spec
from tests.models.cases import MODELS, predictions

FILES = Path(__file__).parents[1] / "fixtures" / "format-1"
SOUND = (FILES / "factors.ft").read_bytes()
WRONG_FACTS = [None, "text", -1, 0, 1e308, 10**400, float("nan"), [[]], {"a": 1}]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Load bytes, or an archive written with a valid checksum."""
    file = tmp_path_factory.mktemp("damaged") / "model.ft"

    def load(content):
        file.unlink(missing_ok=True)
        if isinstance(content, bytes):
            file.write_bytes(content)
        else:
            content.write(file)
        return ft.load(file)

    return load


def assert_refused_or_harmless(load, content):
    def answers(model):
        return repr(model), predictions(model).tolist(), model.recommend().rows()

    try:
        model = load(content)
    except ft.ForetasteError:
        return
    assert answers(model) == answers(load(SOUND))


def test_a_flipped_bit_in_any_byte(load):
    for at, byte in enumerate(SOUND):
        assert_refused_or_harmless(load, SOUND[:at] + bytes([byte ^ 1 << at % 8]) + SOUND[at + 1 :])


@settings(max_examples=200)
@given(st.integers(0, len(SOUND)), st.integers(0, 8), st.binary(max_size=8))
def test_a_splice(load, at, removed, added):
    assert_refused_or_harmless(load, SOUND[:at] + added + SOUND[at + removed :])


def test_a_file_cut_short(load):
    for length in [*range(0, len(SOUND), 37), len(SOUND) - 1]:
        with pytest.raises(ft.ForetasteError, match="cut short"):
            load(SOUND[:length])


def with_tensor_type(name, size):
    tensor = {"dtype": name, "shape": [1], "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": {"foretaste": '{"format": 1}'}, "x": tensor}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(size)


FOREIGN = {
    "csv": b"user,item,rating\n1,2,3\n",
    "pickle": pickle.dumps({"model": "bias"}),
    "other tensors": save({"weights": np.zeros(3)}),
    "other header": save({}, {"foretaste": "[1]"}),
    "deep header": save({}, {"foretaste": "[" * 100_000}),
    "bfloat16": with_tensor_type("BF16", 2),
    "float8": with_tensor_type("F8_E4M3", 1),
}


@pytest.mark.parametrize("content", FOREIGN.values(), ids=FOREIGN)
def test_a_foreign_file(load, content):
    with pytest.raises(ft.ForetasteError, match="not a foretaste model file"):
        load(content)


def test_a_newer_file(load):
    archive = Archive.read(FILES / "bias.ft")
    archive.facts["format"] = FORMAT_VERSION + 1
    with pytest.raises(ft.ForetasteError, match=f"version {FORMAT_VERSION + 1}.*Upgrade"):
        load(archive)


def wrong_arrays(array):
    yield from (array[:-1], array[:0], array[..., :0], array[..., None], array[::-1])
    yield from (np.concatenate([array, array], axis=-1), array.astype(np.int8))
    extremes = np.finfo if array.dtype.kind == "f" else np.iinfo
    for value in extremes(array.dtype).min, 0, extremes(array.dtype).max:
        yield np.full_like(array, value)
    if array.dtype.kind == "f":
        yield np.full_like(array, np.nan)


def forgeries(sound):
    """Archives that differ in one array, one fact or one setting."""
    for name, array in sound.arrays.items():
        rest = {key: each for key, each in sound.arrays.items() if key != name}
        yield f"no {name}", Archive(rest, sound.facts)
        for wrong in wrong_arrays(array):
            yield f"{name} = {wrong.flat[:2]}", Archive(rest | {name: wrong.copy()}, sound.facts)
    for name, fact in sound.facts.items():
        for wrong in WRONG_FACTS:
            yield f"{name} = {wrong!r:.9}", Archive(sound.arrays, sound.facts | {name: wrong})
            for key in fact if isinstance(fact, dict) else ():
                facts = sound.facts | {name: fact | {key: wrong}}
                yield f"{name}.{key} = {wrong!r:.9}", Archive(sound.arrays, facts)
    for name in MODELS:
        yield (
            f"model = {name}",
            Archive(sound.arrays, sound.facts | {"model": name, "settings": {}}),
        )


def use(model):
    user, item = model.users_[0], model.items_[-1]
    high = (model.fitted.data.scale or (1, 5))[1]
    calls = [
        lambda: (
            repr(model),
            getattr(model, "loss_history_", 0),
            getattr(model, "regularization_", 0),
        ),
        lambda: model.predict_frame([(user, item), ("nobody", item)]),
        lambda: (model.recommend(), model.recommend(by="rating")),
        lambda: model.explain(user, item),
        lambda: model.similar_items(item),
        lambda: model.for_user({item: high}).recommend(),
        lambda: model.update([("new", item, high)]).forget(users=user).recommend(),
    ]
    for call in calls:
        with suppress(ft.ForetasteError):
            call()


def newly_saved(name, file):
    """With every section that a file can have."""
    table = (
        ft.datasets.example()
        .to_frame()
        .with_columns(time=1_700_000_000 + 9000 * pl.int_range(34), n=2, m=1)
    )
    items = pl.DataFrame({"item": [*"abcdef"], "title": [*"ABCDEF"], "genres": ["x", "x|y"] * 3})
    events, model = (
        ft.read_events(table[::4].with_columns(item=pl.lit("a")), weight="n", order="m"),
        from_spec(name),
    )
    if name in RANKERS:
        model.fit(table.drop("n", "m"))
    else:
        model.fit(
            table.drop("n", "m"),
            ranker=None,
            **{"events": events, "items": items} if name == "bias" else {},
        )
    model.save(file)
    return file


# What all models share is forged in the file of the bias model, and in the others only the rest.
SOUND_FILES = [
    *(f"1 {file.stem}" for file in sorted(FILES.glob("*.ft"))),
    *(f"2 {name}" for name in EVERY),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", SOUND_FILES)
def test_a_valid_checksum_is_not_trusted(load, case, monkeypatch, tmp_path):
    monkeypatch.setattr("os.fsync", lambda _: None)
    (version, name), crashes = case.split(), []
    file = FILES / f"{name}.ft" if version == "1" else newly_saved(name, tmp_path / "sound.ft")
    for change, archive in forgeries(Archive.read(file)):
        if name != "bias" and not re.match(r"(no )?(form|ranker|settings|model)", change):
            continue
        try:
            use(load(archive))
        except ft.ForetasteError as error:
            assert "model.ft" in str(error)
        except Exception as error:
            crashes.append(f"{change}: {error!r:.200}")
    assert not crashes, "\n".join(crashes)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("ratings.items", lambda items: items + 1),
        ("ratings.items", np.zeros_like),
        ("ratings.items", lambda items: items.astype(np.int16)),
        ("ratings.values", lambda values: values[1:]),
        ("ratings.values", lambda values: values + 1),
        ("users.counts", lambda counts: counts + 1),
        ("items.counts", lambda counts: counts + 1),
        ("users.ids", lambda _: np.arange(12)[::-1]),
        ("form.users.factors", lambda factors: factors[1:]),
        ("form.items.factors", lambda factors: factors[:, 1:]),
        ("form.items.bias", lambda bias: bias.astype(np.float64)),
        ("form.items.bias", lambda bias: bias * np.nan),
        ("relevance.basis", lambda basis: basis[1:]),
        ("relevance.basis", lambda basis: np.tile(basis, 5000)),
    ],
)
def test_what_kernels_rely_on_is_checked(load, name, change):
    archive = Archive.read(FILES / "factors.ft")
    archive.put(**{name: change(archive.arrays[name])})
    with pytest.raises(ft.ForetasteError, match="is damaged"):
        load(archive)
