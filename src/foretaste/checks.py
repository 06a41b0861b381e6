"""Checks for settings and arguments. An error names the setting, what is allowed and what came."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, NoReturn

from foretaste.errors import ForetasteError


def refuse(name: str, allowed: str, value: Any) -> NoReturn:
    raise ForetasteError(f"{name} must be {allowed}, not {value!r}.")


def is_number(value: Any) -> bool:
    is_real = type(value) in (int, float) or (isinstance(value, Real) and type(value) is not bool)
    return is_real and math.isfinite(value)


def check_choice(name: str, value: Any, choices: Collection[str | bool]) -> None:
    if not isinstance(value, str | bool) or value not in choices:
        refuse(name, "one of " + ", ".join(map(repr, choices)), value)


def check_whole(
    name: str, value: Any, least: int, most: int | None = None, *, auto: bool = False
) -> None:
    if auto and is_auto(value):
        return
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not whole or value < least or (most is not None and value > most):
        span = f"of {least} or more" if most is None else f"from {least} to {most:,}"
        refuse(name, f"a whole number {span}" + " or 'auto'" * auto, value)


def check_number(name: str, value: Any, *, positive: bool = False, auto: bool = False) -> None:
    """Accept a finite number that is not negative."""
    if auto and is_auto(value):
        return
    if not is_number(value) or value < 0 or (positive and value == 0):
        span = "above 0" if positive else "of 0 or more"
        refuse(name, f"a number {span}" + " or 'auto'" * auto, value)


def check_share(name: str, value: Any) -> None:
    if not is_number(value) or not 0 < value < 1:
        refuse(name, "a number between 0 and 1", value)


def check_unit(name: str, value: Any) -> None:
    if not (type(value) is int or is_number(value)) or not 0 <= value <= 1:
        refuse(name, "a number from 0 to 1", value)


def check_seed(value: Any) -> None:
    check_whole("seed", value, 0, 2**32 - 1)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
