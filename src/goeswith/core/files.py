"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from goeswith.core.errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Return the file that ``path`` leads to, if it may be written. Call this before long work, to fail early."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the name of a file to write, not {path!r}.")
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists():
        if not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a plain file. Give a file name.")
        if any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise InputError(f"Cannot write {path}: it is an input. Choose another name.")
    return target


@contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Give a scratch path to write, which replaces ``path`` in one step if the block succeeds.

    The new file keeps the permissions of the old one. None of ``inputs`` is ever replaced.
    """
    target = check_output(path, inputs)
    scratch = target.with_name(f".{secrets.token_hex(8)}.partial{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
