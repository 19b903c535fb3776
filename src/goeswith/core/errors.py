"""The errors that goeswith raises on purpose, and the checks of arguments that raise them."""

import importlib
import math
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType


class GoeswithError(Exception):
    """The base of every error that goeswith raises on purpose."""


class InputError(GoeswithError, ValueError):
    """Bad data or a bad argument. The message names the value and the mend."""


class LimitError(GoeswithError):
    """A job past a stated limit. The message names the ways out."""


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return ``value`` as a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """Return ``value`` as a finite number from ``least`` to ``most``, both included."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and least <= number <= most:
            return number
    bounds = [f"{word} {bound:g}" for word, bound in (("at least", least), ("at most", most)) if math.isfinite(bound)]
    span = f" of {' and '.join(bounds)}" if bounds else ""
    raise InputError(f"{name} must be a number{span}, not {value!r}.")


def check_flag(name: str, value: object) -> bool:
    """Return ``value`` if it is True or False."""
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise GoeswithError(
            f"This needs {error.name}, which comes with the '{extra}' extra. "
            f'In a checkout of goeswith, run: pip install ".[{extra}]"'
        ) from error
