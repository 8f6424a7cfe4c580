"""The routes of the review page. A photo is always asked for by its number."""

import asyncio
import json
import mimetypes
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Body, FastAPI, HTTPException, Query, Request
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from fastta.core.words import describe
from fastta.io.classes import ClassList, checked_name
from fastta.jobs.destination import Destination
from fastta.web.guard import AccessGuard, loopback_hosts
from fastta.web.review.edits import Edits, Outcome, Verdict
from fastta.web.review.exports import export_routes
from fastta.web.review.listing import Group
from fastta.web.review.narrowing import photos_to_narrow
from fastta.web.review.previews import Size, preview
from fastta.web.review.session import Review

STATIC = Path(__file__).with_name("static")
SIMILAR = 120
# The token in a photo's address is new in each run, so a number never brings back another photo.
PHOTO_HEADERS = {"Cache-Control": "private, max-age=3600"}
WITHOUT_TOKEN = "open the address that `fastta review` printed when it last started"

Number = Annotated[int, Body(embed=True)]
Name = Annotated[str, Body(embed=True)]
NameOrNone = Annotated[str | None, Body(embed=True)]


class AsciiJson(Response):
    """In ASCII, so that a file's name that is not UTF-8 can't fail a request."""

    media_type = "application/json"

    def render(self, content: object) -> bytes:
        return json.dumps(content).encode()


class Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"  # or an upgrade would mix two versions
        return response


def review_app(
    review: Review,
    destination: Destination,
    *,
    token: str,
    port: int,
    on_visit: Callable[[], object],
) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app = FastAPI(openapi_url=None, default_response_class=AsciiJson)
    app.mount("/static", Assets(directory=STATIC))

    @app.exception_handler(ValueError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        return AsciiJson({"detail": describe(error)}, 500 if isinstance(error, OSError) else 409)

    @app.get("/")
    def page() -> Response:
        on_visit()
        return FileResponse(STATIC / "index.html", headers={"Cache-Control": "no-store"})

    for routes in (_image_routes(review), _reading_routes(review), _editing_routes(review)):
        app.include_router(routes)
    app.include_router(export_routes(review, destination))
    hosts = loopback_hosts(port)
    return AccessGuard(app, token=token, hosts=hosts, public=("/static/",), advice=WITHOUT_TOKEN)


def _image_routes(review: Review) -> APIRouter:
    routes = APIRouter(prefix="/images")
    # Large photos are mostly fetched ahead, and must leave the cores to the fit.
    cores = os.cpu_count() or 1
    decoders = {"small": asyncio.Semaphore(cores), "large": asyncio.Semaphore(max(cores // 4, 1))}

    @routes.get("/{photo}/{size}")
    async def image(photo: int, size: Size, request: Request) -> Response:
        async with decoders[size]:
            if await request.is_disconnected():  # it was scrolled past while it waited
                return Response(status_code=204)
            content = await asyncio.to_thread(preview, review.photos, _known(review, photo), size)
        return Response(content, media_type="image/jpeg", headers=PHOTO_HEADERS)

    return routes


def _reading_routes(review: Review) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/state")
    def state(after: int = -1) -> Response:
        return AsciiJson(review.state(after))

    @routes.get("/photos")
    def group(
        kind: Group | Literal["similar"],
        label: str = "",
        like: int = 0,
        count: Annotated[int, Query(ge=0)] = SIMILAR,
    ) -> Response:
        if kind != "similar":
            return AsciiJson(review.listing().group(kind, label))
        with review.labelled() as labelled:
            similar = labelled.collection.neighbours(_known(review, like), count)
        return AsciiJson(review.listing().tiles([like, *similar]))

    @routes.get("/photos/{photo}")
    def one(photo: int, audit: bool = False) -> Response:
        return AsciiJson(review.listing().photo(_known(review, photo), blind=audit))

    @routes.post("/choices")
    def choices(photos: Annotated[list[int], Body(embed=True)]) -> Response:
        known = [_known(review, photo) for photo in photos]
        return AsciiJson(review.listing().choices(known) if known else [])

    @routes.get("/accuracy")
    def accuracy() -> Response:
        with review.labelled() as labelled:
            found, taught = labelled.audit.accuracy, len(labelled.collection.taught)
        readable = len(review.photos) - len(review.listing().unreadable())
        more = photos_to_narrow(found, readable=readable, taught=taught)
        return AsciiJson(asdict(found) | {"more": more})

    @routes.get("/unreadable")
    def unreadable() -> Response:
        names, photos = review.photos.names, review.listing().unreadable()
        with review.labelled() as labelled:
            return AsciiJson([{"name": names[i], "error": labelled[i].error} for i in photos])

    return routes


def _editing_routes(review: Review) -> APIRouter:
    routes = APIRouter(prefix="/api")

    def edit(change: Callable[[Edits], Outcome]) -> Response:
        return AsciiJson(review.edit(change))

    def check_new_name(name: str) -> None:
        """The model must be able to read it, before it is written anywhere."""
        with review.labelled() as labelled:
            classes = ClassList.of([checked_name(name)])
            labelled._setup.prompts(classes, labelled._prompts.templates)

    @routes.post("/answers")
    def answer(answers: Annotated[list[Verdict], Body(embed=True, min_length=1)]) -> Response:
        for verdict in answers:
            _known(review, verdict.photo)
        for name in {verdict.label or "" for verdict in answers if verdict.add}:
            check_new_name(name)
        return edit(lambda edits: edits.answer(answers))

    @routes.post("/skip")
    def skip(photo: Number) -> Response:
        return edit(lambda edits: edits.skip(_known(review, photo)))

    @routes.post("/classes")
    def name_class(name: Name, old: NameOrNone = None) -> Response:
        check_new_name(name)
        if old is None:
            return edit(lambda edits: edits.add_class(name))
        return edit(lambda edits: edits.rename_class(old, name))

    @routes.post("/classes/remove")
    def remove_class(name: Name) -> Response:
        return edit(lambda edits: edits.remove_class(name))

    @routes.post("/classes/merge")
    def merge_class(name: Name, into: NameOrNone = None) -> Response:
        return edit(lambda edits: edits.merge_class(name, into))

    @routes.post("/undo")
    def undo(change: Number) -> Response:
        return edit(lambda edits: edits.undo(change))

    return routes


def _known(review: Review, photo: int) -> int:
    if not 0 <= photo < len(review.photos):
        raise HTTPException(404, f"there is no photo {photo}")
    return photo
