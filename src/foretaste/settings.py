"""A model's settings: its dataclass fields, checked when given and shown when they differ."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from foretaste.errors import ForetasteError


class UnknownSettingError(ForetasteError, TypeError):
    pass


# Models and rankers from outside this package, by name, so that their files can be loaded.
OWN_CLASSES: dict[str, type] = {}


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    name: ClassVar[str]  # in the shell and in model files

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("foretaste."):
            cls.name = vars(cls).get("name", cls.__name__)
            OWN_CLASSES[cls.name] = cls

    def __new__(cls, *args: Any, **settings: Any) -> Self:
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in settings if name not in names]:
            known = "Its settings are " + ", ".join(names) if names else "It has none"
            raise UnknownSettingError(f"{cls.name} has no setting {unknown[0]!r}. {known}.")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        self._check()

    def _check(self) -> None:
        """Refuse invalid settings."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name."""
        return {field.name: vars(self)[field.name] for field in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        """Change settings for the next fit. What was learned before is dropped."""
        self.__dict__ = vars(self.with_settings(**settings))
        return self

    def with_settings(self, **settings: Any) -> Self:
        """An unfitted copy, with the given settings changed."""
        return type(self)(**self.get_params() | settings)

    @property
    def spec(self) -> str:
        """The model as the shell names it, such as `item-knn:k=20`."""
        changed = ",".join(
            f"{name}={str(value).lower()}" for name, value in self._changed_settings().items()
        )
        return f"{self.name}:{changed}" if changed else self.name

    def __repr__(self) -> str:
        changed = ", ".join(f"{name}={value!r}" for name, value in self._changed_settings().items())
        return f"{type(self).__name__}({changed})"

    def _changed_settings(self) -> dict[str, Any]:
        defaults = type(self)().get_params()
        return {name: value for name, value in self.get_params().items() if value != defaults[name]}
