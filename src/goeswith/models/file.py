"""The model file: an uncompressed zip of ``goeswith.json`` and numbered ``.npy`` arrays.

The zip's comment, which ends the file, is the SHA-256 of every byte before it. Nothing in the file is ever run.
"""

import hashlib
import json
import os
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from goeswith import __version__
from goeswith.core import memory
from goeswith.core.errors import InputError
from goeswith.core.files import PathLike, replacing
from goeswith.models.base import Model
from goeswith.models.encoding import Encoder, UnknownClassError, decode

FORMAT = 1
"""Raise this when a change would make an older goeswith misread a new file, and keep reading the older formats."""

_INDEX = "goeswith.json"
# A zip opens with a header of 30 bytes, and then the name of its first member.
_NAME_AT = 30
_SEAL_SIZE = 64
_CHUNK = 1 << 20
_MALFORMED = (
    *(ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError, OverflowError, MemoryError),
    *(zipfile.BadZipFile, pl.exceptions.PolarsError),
)


def save(model: Model, path: PathLike) -> None:
    """Write ``model`` to ``path`` in one step."""
    encoder = Encoder()
    encoder.encode(model)
    index = {
        "format": FORMAT,
        "written_by": __version__,
        "model": type(model).__name__,
        "arrays": len(encoder.arrays),
        "objects": encoder.objects,
    }
    with replacing(path) as scratch, scratch.open("r+b") as file:
        with zipfile.ZipFile(file, "w") as archive:
            # A bare ZipInfo has a fixed date, so that one model always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index, separators=(",", ":")))
            for number, array in enumerate(encoder.arrays):
                with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
            archive.comment = bytes(_SEAL_SIZE)
        file.write(_seal(file))


def load(path: PathLike) -> Any:
    """Read a model that ``model.save(path)`` wrote. It gives the same answers, in the same ids.

    Loading runs no code from the file. A damaged, foreign or newer file raises an `InputError` that says which it is.

    >>> import goeswith as gw, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gw.Popular().fit([["tea", "mug"], ["tea"]]).save(f"{folder}/model.gw")
    ...     gw.load(f"{folder}/model.gw").complete(["mug"])["item"].to_list()
    ['tea']
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a model file, not {path!r}.")
    source = Path(path).expanduser()
    try:
        if source.exists() and not source.is_file():
            raise InputError(f"Cannot read {path}: it is not a plain file. Give the name of a model file.")
        # One handle serves every step, so a file that is replaced meanwhile is still read whole.
        with source.open("rb") as file:
            return _read(file, path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _read(file: IO[bytes], path: PathLike) -> Model:
    if file.read(_NAME_AT + len(_INDEX))[_NAME_AT:] != _INDEX.encode():
        raise InputError(
            f"{path} is not a goeswith model file, or its start is damaged. Make one with model.save or goeswith fit."
        )
    damaged = f"{path} is damaged: {{}}. Copy it again, or fit and save the model again."
    newer = f"{path} was written by a newer goeswith: {{}}. Upgrade goeswith to load it."
    if _seal(file) != file.read():
        raise InputError(damaged.format("it was cut short or changed after it was saved"))
    memory.require(file.tell(), f"Loading {path}", "Free some memory, or use a larger machine.")
    try:
        with zipfile.ZipFile(file) as archive:
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("a compressed member")
            index = json.loads(archive.read(_INDEX))
            model = _model(archive, index) if index["format"] <= FORMAT else None
    except UnknownClassError as error:
        raise InputError(newer.format(f"version {__version__} has no {error.args[0]!r}")) from error
    except _MALFORMED as error:
        raise InputError(damaged.format(f"its contents are not a model ({error})")) from error
    if model is None:
        raise InputError(newer.format(f"it has format {index['format']}, and version {__version__} reads {FORMAT}"))
    return model


def _model(archive: zipfile.ZipFile, index: dict[str, Any]) -> Model:
    arrays = []
    for number in range(index["arrays"]):
        with archive.open(f"{number}.npy") as member:
            arrays.append(np.lib.format.read_array(member, allow_pickle=False))
    model = decode(index["objects"], arrays)
    if not (isinstance(model, Model) and model.fitted):
        raise ValueError("nothing fitted")
    return model


def _seal(file: IO[bytes]) -> bytes:
    """What the last bytes of the file should be. The file is left at their start."""
    size = max(0, file.seek(0, os.SEEK_END) - _SEAL_SIZE)
    file.seek(0)
    digest = hashlib.sha256()
    for start in range(0, size, _CHUNK):
        digest.update(file.read(min(_CHUNK, size - start)))
    file.seek(size)
    return digest.hexdigest().encode()
