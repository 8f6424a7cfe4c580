"""The routes of the review page. A photo is always asked for by its number."""

import asyncio
import json
import mimetypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Body, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.types import ASGIApp, Scope

from fastta.io.labels import Answer
from fastta.jobs.folder.labelled import Labelled
from fastta.web.guard import AccessGuard, loopback_hosts
from fastta.web.review.previews import Size, preview
from fastta.web.review.session import Review
from fastta.web.review.snapshot import Group, Json

STATIC = Path(__file__).with_name("static")
SIMILAR_BESIDE, SIMILAR_IN_GRID = 8, 120
# The token in a photo's address is new in each run, so a number never brings back another photo.
PHOTO_HEADERS = {"Cache-Control": "private, max-age=3600"}

Number = Annotated[int, Body(embed=True)]


class GivenAnswer(BaseModel):
    photo: int
    label: str | None = None
    audit: bool = False
    forget: bool = False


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
    *,
    token: str,
    port: int,
    table: Callable[[Labelled], bytes],
    sort: Callable[[Labelled], str],
) -> ASGIApp:
    """`table` gives the results as CSV, and `sort` fills the folders and says what it did."""
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app = FastAPI(openapi_url=None)
    app.mount("/static", Assets(directory=STATIC))
    # Large photos are mostly fetched ahead, and must leave the cores to the fit.
    cores = os.cpu_count() or 1
    decoders = {"small": asyncio.Semaphore(cores), "large": asyncio.Semaphore(max(cores // 4, 1))}

    def known(photo: int) -> int:
        if not 0 <= photo < len(review.photos):
            raise HTTPException(404, f"there is no photo {photo}")
        return photo

    def similar(photo: int, count: int) -> list[int]:
        with review.labelled() as labelled:
            return labelled.collection.neighbours(known(photo), count)

    @app.exception_handler(ValueError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        return AsciiJson({"detail": str(error)}, 500 if isinstance(error, OSError) else 409)

    @app.get("/")
    def page() -> Response:
        return FileResponse(STATIC / "index.html", headers={"Cache-Control": "no-store"})

    @app.get("/images/{photo}/{size}")
    async def image(photo: int, size: Size, request: Request) -> Response:
        async with decoders[size]:
            if await request.is_disconnected():  # it was scrolled past while it waited
                return Response(status_code=204)
            content = await asyncio.to_thread(preview, review.photos.file(known(photo)), size)
        return Response(content, media_type="image/jpeg", headers=PHOTO_HEADERS)

    @app.get("/api/state")
    def state(after: int = -1) -> Response:
        return AsciiJson(review.state(after))

    @app.get("/api/photos")
    def group(kind: Group | Literal["similar"], label: str = "", photo: int = 0) -> Response:
        if kind == "similar":
            return AsciiJson(review.snapshot().tiles([photo, *similar(photo, SIMILAR_IN_GRID)]))
        return AsciiJson(review.snapshot().group(kind, label))

    @app.get("/api/photos/{photo}")
    def one(photo: int, audit: bool = False) -> Json:
        snapshot = review.snapshot()
        beside = snapshot.tiles(similar(photo, SIMILAR_BESIDE))
        return snapshot.photo(photo, blind=audit) | {"similar": beside}

    @app.post("/api/choices")
    def choices(photos: Annotated[list[int], Body(embed=True, min_length=1)]) -> list[Json]:
        return review.snapshot().choices(list(map(known, photos)))

    @app.post("/api/answers")
    def answer(answers: Annotated[list[GivenAnswer], Body(embed=True, min_length=1)]) -> Json:
        given = {known(a.photo): None if a.forget else Answer(a.label, a.audit) for a in answers}
        return {"change": review.answer(given)}

    @app.post("/api/classes")
    def name_class(name: Annotated[str, Body()], old: Annotated[str | None, Body()] = None) -> Json:
        return dict(zip(("change", "name"), review.name_class(name, old), strict=True))

    @app.post("/api/undo")
    def undo(change: Number) -> Json:
        return {"message": review.undo(change)}

    @app.post("/api/skip")
    def skip(photo: Number) -> None:
        review.skip(known(photo))

    @app.get("/api/results.csv")
    def results() -> Response:
        with review.labelled() as labelled:
            return Response(table(labelled), media_type="text/csv")

    @app.post("/api/sort")
    def sort_photos() -> Response:
        with review.labelled() as labelled:
            return AsciiJson({"message": sort(labelled)})

    return AccessGuard(app, token=token, hosts=loopback_hosts(port), public=("/static/",))
