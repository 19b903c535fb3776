"""Opening a file, and reading its text in blocks of whole lines."""

import bz2
import gzip
import io
import lzma
import sys
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from goeswith.core.errors import InputError, LimitError
from goeswith.core.memory import require
from goeswith.core.progress import progress

STANDARD_INPUT = Path("-")
MAX_LINE = 16_000_000
MAX_BYTES = 100 * 10**9
_BLOCK = 8_000_000
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}


@dataclass(frozen=True)
class Stream:
    """The bytes of a file, unpacked if it was compressed."""

    name: str
    file: IO[bytes]
    start: bytes
    """The first few bytes, which tell the format."""
    path: Path | None
    """Set where the bytes lie on disk as they are read."""
    advance: Callable[[], object]
    """Moves the progress bar."""

    def content(self) -> bytes:
        """All the bytes, for a format that cannot be read in one pass."""
        content = bytearray()
        while block := self.file.read(_BLOCK):
            content += block
            require(2 * len(content), f"Reading {self.name}", "Save it as CSV.")
        return bytes(content)

    def blocks(self, encoding: str | None) -> Iterator[str]:
        """The text in blocks of whole lines, each of which ends in a line feed."""
        try:
            text = io.TextIOWrapper(self.file, encoding or "utf-8", errors="surrogateescape")
        except (LookupError, TypeError) as error:
            raise InputError(f"encoding must name one, such as 'cp1252' or 'utf-16', not {encoding!r}.") from error
        line, size = 1, 0
        try:
            while block := text.read(_BLOCK):
                block += text.readline(MAX_LINE)
                self._check(block, line, encoding)
                if (size := size + len(block)) > MAX_BYTES:
                    raise _too_large(self.name)
                self.advance()
                if not block.isascii():  # a Mac's separate accents and a web page's spaces would split one item in two
                    block = unicodedata.normalize("NFC", block).replace("\u00a0", " ")
                whole = block if block.endswith("\n") else f"{block}\n"
                yield whole.removeprefix("\ufeff") if line == 1 else whole
                line += block.count("\n")
        except UnicodeError as error:
            raise InputError(f"{self.name} is not {encoding} text: {error}. Check encoding=.") from error
        finally:
            if not text.closed:
                text.detach()

    def _check(self, block: str, line: int, encoding: str | None) -> None:
        last = block.rfind("\n", 0, -1) + 1
        if len(block) - last >= MAX_LINE:
            raise LimitError(
                f"{self.name}, line {line + block.count(chr(10), 0, last):,} passes the limit of {MAX_LINE:,} "
                "characters. Check that the file is a table, with one row on each line."
            )
        bad = block.find("\0")
        if bad < 0 and not block.isascii():
            try:
                block.encode()
            except UnicodeEncodeError as error:
                bad = error.start
        if bad >= 0:
            found = block[max(block.rfind("\n", 0, bad) + 1, bad - 30) : bad + 20].partition("\n")[0]
            raise InputError(
                f"{self.name}, line {line + block.count(chr(10), 0, bad):,} is not {encoding or 'UTF-8'} text: "
                f"{found.encode(errors='surrogateescape')!r}. Save it as UTF-8, or give its encoding: "
                "encoding='cp1252' for most files from Windows, or encoding='utf-16' for Excel's Unicode text."
            )


@contextmanager
def open_stream(path: Path) -> Iterator[Stream]:
    """Open a file, or standard input for ``-``. A failure to read it, at any point, becomes an `InputError`."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    try:
        with ExitStack() as stack:
            raw: Any = _standard_input() if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            size = path.stat().st_size if path != STANDARD_INPUT and path.is_file() else 0
            if size > MAX_BYTES:
                raise _too_large(name)
            unpacked = _unpacked(raw, name, stack)
            report = stack.enter_context(progress(f"Reading {path.name}" if size else None, size))
            on_disk = path if size and unpacked is raw else None
            yield Stream(name, unpacked, unpacked.peek(64)[:64], on_disk, lambda: size and report(raw.tell()))
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def _standard_input() -> io.BufferedReader:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Nothing is piped to standard input. Pipe a table in, or give a file name.")
    raw = sys.stdin.buffer if hasattr(sys.stdin, "buffer") else io.BytesIO(sys.stdin.read().encode())
    return raw if isinstance(raw, io.BufferedReader) else io.BufferedReader(io.BytesIO(raw.read()))


def _unpacked(raw: Any, name: str, stack: ExitStack) -> Any:
    for magic, unpack in _UNPACKERS.items():
        if raw.peek(8).startswith(magic):
            return stack.enter_context(unpack(raw))
    if not name.lower().endswith(".zip"):
        return raw
    archive = stack.enter_context(zipfile.ZipFile(raw))
    members = [file for file in archive.infolist() if not (file.is_dir() or file.filename.startswith("__MACOSX"))]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise InputError(f"{name} holds {len(members)} files, or is encrypted. Unpack it, and give the file to read.")
    return stack.enter_context(archive.open(members[0]))


def _too_large(name: str) -> LimitError:
    return LimitError(
        f"{name} passes the limit of {MAX_BYTES // 10**9} GB. Keep only the columns and the years in use."
    )
