"""Models by name: from a shell spec, or from a file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foretaste.checks import check_choice
from foretaste.errors import ForetasteError
from foretaste.fitted.archive import Archive, Damaged, PathLike

if TYPE_CHECKING:
    from foretaste.models.base import Model

MODELS = {
    "mean": "mean.Mean",
    "bias": "bias.Bias",
    "item-knn": "knn.model.ItemKNN",
    "user-knn": "knn.model.UserKNN",
    "svd": "factors.svd.TruncatedSVD",
    "factors": "factors.model.LatentFactors",
    "bayes": "bayes.BayesianFactors",
}


def model_class(name: str) -> type["Model"]:
    check_choice("The model", name, MODELS)
    module, kind = MODELS[name].rsplit(".", 1)
    return getattr(import_module(f"foretaste.models.{module}"), kind)


def from_spec(spec: str) -> "Model":
    """The model for a shell name with optional settings, as in `item-knn:k=20,centering=mean`."""
    name, _, rest = spec.partition(":")
    settings = {}
    for setting in filter(str.strip, rest.split(",")):
        key, equals, value = setting.partition("=")
        if not equals:
            raise ForetasteError(f"Write each setting in {spec!r} as name=value, not {setting!r}.")
        settings[key.strip().replace("-", "_")] = _value(value.strip())
    return model_class(name.strip())(**settings)


def _value(text: str) -> Any:
    for kind in int, float:
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


def load(path: PathLike) -> "Model":
    """Read a model that `save` wrote. No code in the file is run."""
    try:
        archive = Archive.read(path)
        try:
            model = model_class(archive.fact("model", str))(**archive.fact("settings", dict))
        except (ForetasteError, TypeError) as error:
            raise Damaged(str(error).rstrip(".")) from error
        return model.restored(archive)
    except (Damaged, OverflowError) as error:
        raise ForetasteError(
            f"{path} is damaged: {error}. Use another copy, or fit the model again."
        ) from error
