"""What every ranking, rating and tagging model shares: settings, fitted state, and saving."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, Self

from goeswith.core.errors import InputError
from goeswith.core.files import PathLike


class Model:
    """A model prints, copies, saves and loads with no code of its own, if it keeps to three rules.

    - Its **settings** are the parameters of ``__init__``, which keeps each under its own name and sets nothing else.
    - Its **fitted state** is every other attribute, declared by an annotation on the class and set inside `_fitting`.
      `goeswith.models.encoding` lists the types that can be saved.
    - Whatever can be worked out again from those two is a `functools.cached_property`, and is never saved.
    """

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = (f"{name}={value!r}" for name, value in self.settings.items() if repr(value) != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        return self.settings | self.state

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that the model was made with."""
        return {name: getattr(self, name) for name in self._defaults()}

    @property
    def state(self) -> dict[str, Any]:
        """What fitting left on the model."""
        skipped = self._not_state()
        return {name: value for name, value in vars(self).copy().items() if name not in skipped}

    @property
    def fitted(self) -> bool:
        """Whether the model has been fitted."""
        return not vars(self).keys() <= self._not_state()

    def clone(self, **changes: Any) -> Self:
        """An unfitted model with the same settings, but for ``changes``."""
        return type(self)(**self.settings | changes)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, which `goeswith.load` reads. A failure leaves an old file whole."""
        from goeswith.models.file import save

        self._require_fitted()
        save(self, path)

    def _require_fitted(self) -> None:
        if not self.fitted:
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Wrap the body of ``fit``: it starts from the settings alone, and a failure brings the old state back."""
        before = self.__getstate__()
        self.__dict__ = self.settings
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
        # A property that was cached part of the way through has seen a half-fitted model.
        self.__dict__ = self.__getstate__()

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    @classmethod
    @cache
    def _not_state(cls) -> frozenset[str]:
        cached = (name for name in dir(cls) if isinstance(getattr(cls, name, None), cached_property))
        return frozenset((*cls._defaults(), *cached))
