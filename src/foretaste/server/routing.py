"""From a request's bytes to its answer, in the place where the work disturbs least.

Handing work to a thread costs more than a prediction, so what is surely quick runs on the event
loop. Large requests queue for one thread, and so can never occupy those that serve the rest.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import get_type_hints

from fastapi import FastAPI, Response
from fastapi.routing import APIRoute
from orjson import dumps
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from foretaste.data.training import ITEMS
from foretaste.errors import ForetasteError
from foretaste.recommender import Recommender
from foretaste.server.questions import MOST_BYTES, Predict, Question, Recommend

SMALL_BYTES, SMALL_LIST, SMALL_CATALOGUE = 8192, 100, 20_000
LONGEST_REFUSAL = 500

_USUAL = ThreadPoolExecutor(8, thread_name_prefix="foretaste-request")
_LARGE = ThreadPoolExecutor(1, thread_name_prefix="foretaste-large-request")


class QuestionRoute(APIRoute):
    """A route for a function of the model and a `Question`.

    FastAPI's own handler would parse every body on the event loop, however large.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await super().handle(scope, receive, send)
        try:
            body = await _body(scope, receive)
            reply = await self._reply(scope["app"].state.served.model, body)
        except ClientDisconnect:
            return None
        except _TooLarge:
            response = refusal(413, f"The body is over the limit of {MOST_BYTES:,} bytes.")
        except ValidationError as error:
            response = refusal(422, _first_fault(error))
        except ForetasteError as error:
            response = refusal(422, str(error))
        else:
            headers = [
                (b"content-type", b"application/json"),
                (b"content-length", b"%d" % len(reply)),
            ]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            return await send({"type": "http.response.body", "body": reply})
        return await response(scope, receive, send)

    async def _reply(self, model: Recommender, body: bytes) -> bytes:
        if len(body) > SMALL_BYTES:
            return await _on(_LARGE, lambda: self._answer(model, self._parse(body)))
        if _is_quick(model, question := self._parse(body)):
            return self._answer(model, question)
        lane = _LARGE if getattr(question, "n", 0) > SMALL_LIST else _USUAL
        return await _on(lane, lambda: self._answer(model, question))

    def _answer(self, model: Recommender, question: Question) -> bytes:
        return dumps(self.endpoint(model, question))

    @cached_property
    def _parse(self) -> Callable[[bytes], Question]:
        return TypeAdapter(get_type_hints(self.endpoint)["question"]).validator.validate_json


@dataclass
class Shortcut:
    """Hands a question straight to its route. The layers between cost as much as an answer."""

    app: FastAPI
    routes: dict[str, QuestionRoute]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self.routes.get(scope["path"]) if scope.get("method") == "POST" else None
        scope["app"] = self.app
        await (route.handle if route else self.app)(scope, receive, send)


class _TooLarge(Exception):
    pass


def refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    body = dumps({"detail": detail[:LONGEST_REFUSAL]})
    return Response(body, status, headers, media_type="application/json")


def _is_quick(model: Recommender, question: Question) -> bool:
    fitted = model.fitted
    if type(question) is Recommend and question.ratings is None:
        is_small = question.n <= SMALL_LIST and len(fitted.counts[ITEMS]) <= SMALL_CATALOGUE
        is_small &= not (question.reasons or question.where or question.novelty)
    else:
        is_small = type(question) is Predict and question.ratings is None
    return is_small and (fitted.rating_model is None or fitted.scorer.is_quick)


async def _on(lane: ThreadPoolExecutor, work: Callable[[], bytes]) -> bytes:
    return await asyncio.get_running_loop().run_in_executor(lane, work)


async def _body(scope: Scope, receive: Receive) -> bytes:
    """Refuses as soon as the stated length, or else what has come, is over the limit."""
    body, more, stated = bytearray(), True, int(dict(scope["headers"]).get(b"content-length", 0))
    while max(stated, len(body)) <= MOST_BYTES:
        if not more:
            return bytes(body)
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        more = message.get("more_body", False)
    raise _TooLarge


def _first_fault(error: ValidationError) -> str:
    """A misspelt name comes first, since it is often why another one is missing."""
    faults = error.errors(include_url=False, include_context=False, include_input=False)
    fault = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
    place = ".".join(map(str, fault["loc"])) or "body"
    message = fault["msg"].removeprefix("Value error, ").replace(" after validation", "")
    return f"{place}: {message}."
