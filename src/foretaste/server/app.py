"""The routes."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from foretaste import __version__
from foretaste.server import answers, replies
from foretaste.server.examples import with_own_examples
from foretaste.server.guard import Access, Guard
from foretaste.server.questions import MOST_BYTES
from foretaste.server.routing import QuestionRoute, Shortcut
from foretaste.server.served import Served

ANSWERS: dict[Callable[..., answers.Reply], type] = {
    answers.predict: replies.Predictions,
    answers.distribution: replies.Chances,
    answers.recommend: replies.Recommendations,
    answers.rank: replies.Ranking,
    answers.explain: replies.Explanation,
    answers.similar: replies.SimilarItems,
    answers.item_scores: replies.ItemScores,
    answers.user_scores: replies.UserScores,
    answers.search: replies.FoundItems,
    answers.item: replies.DescribedItem,
    answers.ratings: replies.RatedItems,
}
REFUSALS: dict[int | str, dict[str, Any]] = {
    413: {"model": replies.Refusal, "description": f"The body is over {MOST_BYTES:,} bytes."},
    422: {"model": replies.Refusal, "description": "The request is wrong; `detail` says how."},
}
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(served: Served, access: Access) -> FastAPI:
    """To change the model, assign to the app's `state.served`."""
    # FastAPI's own docs page would run another host's script next to people's ratings.
    app = FastAPIOffline(
        title="foretaste",
        version=__version__,
        summary="Predict ratings and recommend items.",
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.served = served
    documentation, app.router.routes = app.router.routes, []  # routes are tried in order
    app.get("/health", response_model=replies.Health)(health)
    # The guard checks the token. This only puts it in the schema.
    security = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    for answer, reply in ANSWERS.items():
        app.router.add_api_route(
            f"/v1/{answer.__name__}",
            answer,
            methods=["POST"],
            response_model=reply,
            responses=REFUSALS,
            dependencies=security,
            route_class_override=QuestionRoute,
        )
    app.get("/v1/model", response_model=replies.Summary, dependencies=security)(model)
    app.router.routes += documentation
    schema = app.openapi
    if not access.token:  # the schema is open to all, so behind a token it must name nobody
        app.openapi = lambda: with_own_examples(schema(), app.state.served)  # type: ignore[method-assign]
    _add_page(app)
    return app


def guarded(app: FastAPI, access: Access) -> Guard:
    """What the server runs: the guard first, and then the shortcut or else the app."""
    questions = {route.path: route for route in app.routes if isinstance(route, QuestionRoute)}
    return Guard(Shortcut(app, questions), access)


async def health() -> answers.Reply:
    """Say that the server is up, which it is only once a model is ready."""
    return {"status": "ok"}


async def model(request: Request) -> answers.Reply:
    """Describe the model being served."""
    return request.app.state.served.summary


def _add_page(app: FastAPI) -> None:
    for file in (files("foretaste.server") / "page").iterdir():
        if media_type := MEDIA_TYPES.get(PurePath(file.name).suffix):
            response = Response(file.read_bytes(), headers=PAGE_HEADERS, media_type=media_type)
            path = "/" if file.name == "index.html" else f"/page/{file.name}"
            app.router.add_route(path, response, ["GET"], include_in_schema=False)  # type: ignore[arg-type]
