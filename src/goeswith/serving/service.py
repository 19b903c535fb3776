"""The ASGI application: every request is checked, answered and counted here.

The model's operations are answered on the spot, because FastAPI's routing and dependencies take longer than most
answers do. Every other path goes on to FastAPI.
"""

import asyncio
import logging
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic_core import to_json
from starlette.types import Message, Receive, Scope, Send

from goeswith.core.errors import GoeswithError, LimitError
from goeswith.serving.access import Access
from goeswith.serving.answers import Subject
from goeswith.serving.messages import MOST_BODY_BYTES, MOST_QUERY_BYTES, RefusedError
from goeswith.serving.metrics import Metrics
from goeswith.serving.operations import OPERATIONS
from goeswith.serving.served import ModelFile
from goeswith.serving.site import OPEN_PATHS, PATHS, site

_ROUTES = frozenset((*OPERATIONS, *PATHS))
_SMALL_BYTES = 1 << 10
_BODY_SECONDS = 30
_HEADERS = (
    (b"content-type", b"application/json"),
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
)


class Service:
    """Serves the model in ``path``, which is loaded and warm once this is made."""

    def __init__(self, path: Path, access: Access) -> None:
        self._file, self._access, self._metrics = ModelFile(path), access, Metrics()
        self._site = site(self._file, self._metrics, access)
        # Large requests wait for each other, and never in front of a small one.
        self._small, self._large = _Lane(threads=4, places=1_000), _Lane(threads=1, places=64)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._site(scope, receive, send)
            return
        start, path, method = time.perf_counter(), scope["path"], scope["method"]
        try:
            headers = dict(scope["headers"])
            self._access.check_host(headers.get(b"host", b""))
            if path not in OPEN_PATHS and not self._access.admits(headers.get(b"authorization", b"")):
                raise RefusedError(401, "Authorization", "Send the bearer token.", (b"www-authenticate", b"Bearer"))
            if path in OPERATIONS:
                status = await _reply(send, 200, await self._answer(scope, headers, receive))
            else:
                status = await self._pass_on(scope, receive, send)
        except Exception as error:
            refusal = _refusal(error)
            body = to_json({"detail": str(refusal), "field": refusal.field})
            status = await _reply(send, refusal.status, body, *refusal.headers)
        method, route = method if method in ("GET", "POST") else "other", path if path in _ROUTES else "other"
        self._metrics.count_request(method, route, status, time.perf_counter() - start)

    async def _answer(self, scope: Scope, headers: dict[bytes, bytes], receive: Receive) -> bytes:
        served, path, query = self._file.served, scope["path"], scope["query_string"]
        if (operation := served.operations.get(path)) is None:
            offered = ", ".join(served.operations)
            raise RefusedError(404, "path", f"{type(served.subject.model).__name__} offers {offered}, not {path}.")
        if scope["method"] == "GET":
            if len(query) > MOST_QUERY_BYTES:
                raise RefusedError(414, "query", f"It may have {MOST_QUERY_BYTES:,} bytes. POST a longer request.")
            if (answer := served.recall(path, query)) is None:
                if path in served.quick and len(query) <= _SMALL_BYTES:
                    answer = operation.get(served.subject, query)
                else:
                    answer = await self._small.run(operation.get, served.subject, query)
                served.remember(path, query, answer)
            return answer
        if scope["method"] != "POST" or operation.batch is None:
            allowed = "GET" if operation.batch is None else "GET, POST"
            raise RefusedError(405, "method", f"{path} takes {allowed}.", (b"allow", allowed.encode()))
        if query:
            raise RefusedError(422, "query", "A POST takes all its fields in the body.")
        body = await _body(headers, receive)
        return await (self._small if len(body) <= _SMALL_BYTES else self._large).run(
            operation.post, served.subject, body
        )

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> int:
        status = 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        await self._site(scope, receive, noting_status)
        return status


class _Lane:
    """Threads for work that would hold up the event loop, with a queue that cannot grow without end."""

    def __init__(self, threads: int, places: int) -> None:
        self._pool, self._free_places = ThreadPoolExecutor(threads, "goeswith-serve"), places

    async def run(self, work: Callable[[Subject, bytes], bytes], subject: Subject, request: bytes) -> bytes:
        if not self._free_places:
            raise RefusedError(429, None, "Too many requests are waiting. Try again shortly.", (b"retry-after", b"1"))
        self._free_places -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work, subject, request)
        finally:
            self._free_places += 1


async def _body(headers: dict[bytes, bytes], receive: Receive) -> bytes:
    """The request's body. One that declares too many bytes is refused unread."""
    body, declared = bytearray(), int(headers.get(b"content-length", 0))
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while max(declared, len(body)) <= MOST_BODY_BYTES:
                if (message := await receive())["type"] == "http.disconnect":
                    raise RefusedError(400, "body", "It ended early.")
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= MOST_BODY_BYTES:
                    return bytes(body)
    except TimeoutError:
        raise RefusedError(408, "body", f"It must arrive within {_BODY_SECONDS} seconds.") from None
    raise RefusedError(413, "body", f"It may have {MOST_BODY_BYTES:,} bytes. Send smaller batches.")


async def _reply(send: Send, status: int, body: bytes, *headers: tuple[bytes, bytes]) -> int:
    length = (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*_HEADERS, length, *headers]})
    await send({"type": "http.response.body", "body": body})
    return status


def _refusal(error: Exception) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, GoeswithError):
        return RefusedError(413 if isinstance(error, LimitError) else 422, None, str(error))
    # An exception's message may quote a user's id, so the log gets only its type and where it was raised.
    trace = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("goeswith").error("A request failed with %s:\n%s", type(error).__name__, trace)
    return RefusedError(500, None, "The server failed. Its log says where.")
