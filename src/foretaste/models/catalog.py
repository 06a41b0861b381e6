"""Models and rankers by name: from a shell spec, or from a file."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any
lazy from importlib.metadata import entry_points

from foretaste.checks import check_choice
from foretaste.errors import ForetasteError, quoted
from foretaste.fitted.archive import Archive, Damaged, PathLike, require
from foretaste.settings import OWN_CLASSES
lazy from foretaste.fitted.migration import migrate
lazy from foretaste.fitted.storage import restore
lazy from foretaste.rankers.base import Ranker

MODELS = {
    "mean": "models.mean.Mean",
    "bias": "models.bias.Bias",
    "item-knn": "models.knn.model.ItemKNN",
    "user-knn": "models.knn.model.UserKNN",
    "slope-one": "models.slope_one.SlopeOne",
    "co-clustering": "models.co_clustering.CoClustering",
    "svd": "models.factors.svd.TruncatedSVD",
    "factors": "models.factors.model.LatentFactors",
    "bayes": "models.bayes.BayesianFactors",
}
RANKERS = {
    "popular": "rankers.popular.Popular",
    "pure-svd": "rankers.pure_svd.PureSVD",
    "implicit-als": "rankers.implicit_als.ImplicitALS",
    "ease": "rankers.ease.EASE",
    "blend": "rankers.blend.Blend",
}
DEFAULT_RANKER = "blend"
EVERY = MODELS | RANKERS
PLUGINS = "foretaste.models"  # the group of entry points under which packages offer their own


def model_class(name: str, among: Mapping[str, str] = EVERY, what: str = "The model") -> Any:
    """A built-in class, or one that the program has defined, or an installed package offers."""
    if name not in EVERY and (own := _own_class(name)):
        return own
    check_choice(what, name, among)
    module, kind = among[name].rsplit(".", 1)
    return getattr(import_module(f"foretaste.{module}"), kind)


def _own_class(name: str) -> Any:
    if name in OWN_CLASSES:
        return OWN_CLASSES[name]
    return next((point.load() for point in entry_points(group=PLUGINS, name=name)), None)


def from_spec(spec: str, among: Mapping[str, str] = EVERY, what: str = "The model") -> Any:
    """The model or ranker for a shell name with any settings, as in `item-knn:k=20`."""
    name, _, rest = spec.partition(":")
    settings = {}
    for setting in filter(str.strip, rest.split(",")):
        key, equals, value = setting.partition("=")
        if not equals:
            raise ForetasteError(f"Write each setting in {spec!r} as name=value, not {setting!r}.")
        settings[key.strip().replace("-", "_")] = setting_value(value.strip())
    return model_class(name.strip(), among, what)(**settings)


def setting_value(text: str) -> Any:
    for kind in int, float:
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


def load(path: PathLike) -> Any:
    """Read a model or a ranker that `save` wrote. No code in the file is run."""
    try:
        migrate(archive := Archive.read(path))
        model, ranker = _stored(archive, "model", "settings", path), None
        if is_ranker := isinstance(model, Ranker):
            ranker = model
        elif "ranker" in archive:
            ranker = _stored(archive, "ranker", "ranker_settings", path)
            require(isinstance(ranker, Ranker), "its ranker is no ranker")
        return model.holding(restore(archive, None if is_ranker else model, ranker), archive.origin)
    except (Damaged, OverflowError) as error:
        raise ForetasteError(
            f"{path} is damaged: {error}. Use another copy, or fit the model again."
        ) from error


def _stored(archive: Archive, key: str, settings_key: str, path: PathLike) -> Any:
    name = archive.fact(key, str)
    if name not in EVERY and not _own_class(name):
        raise ForetasteError(
            f"{path} holds the {key} {quoted(name)}, which is not one of foretaste's own. "
            "Import its class first, or install the package that has it."
        )
    try:
        return model_class(name)(**archive.fact(settings_key, dict))
    except (ForetasteError, TypeError) as error:
        raise Damaged(str(error).rstrip(".")) from error
