"""The images in a request: its whole body, or the files of a form under any field names.

FastAPI's own parameters take only one of the two, and only fields that they name.
"""

from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import UploadFile

MOST_FILES = 256

_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"images": {"type": "array", "items": _FILE}}}
_BODIES = {"multipart/form-data": {"schema": _FORM}, "application/octet-stream": {"schema": _FILE}}
IMAGES_SCHEMA = {"requestBody": {"required": True, "content": _BODIES}}


class Uploads(NamedTuple):
    names: list[str | None]
    contents: list[bytes]


async def _uploads(request: Request) -> Uploads:
    """Nothing is ever fetched or opened."""
    kind = request.headers.get("content-type", "").lower()
    if not kind.startswith("multipart/form-data"):
        body = await request.body()
        if not body or kind.startswith(("application/json", "text/")):
            raise HTTPException(415 if body else 400, "Send an image's bytes, or a form of files.")
        return Uploads([None], [body])
    async with request.form(max_files=MOST_FILES, max_fields=MOST_FILES) as form:
        files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
        if not files or len(files) < len(form.multi_items()):
            raise HTTPException(400, "The form must hold image files, and nothing else.")
        return Uploads([file.filename for file in files], [await file.read() for file in files])


Images = Annotated[Uploads, Depends(_uploads)]
