"""What fastta keeps about labels files in the user's data folder."""

import hashlib
import os
import warnings
from pathlib import Path

import platformdirs

from fastta.io.outputs import Output, nothing_lost


def data_folder(kind: str) -> Path:
    return platformdirs.user_data_path("fastta") / kind


def name_for(path: str | os.PathLike[str]) -> str:
    """A name of its own for a file or a folder, by its place."""
    digest = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:12]
    return f"{os.path.basename(path)[:50]}-{digest}"


def keep_note(note: Path, content: bytes) -> None:
    """No answer is kept in a note, so a run can go on without it."""
    try:
        note.parent.mkdir(parents=True, exist_ok=True)
        Output(note, nothing_lost).write(content)
    except OSError as error:
        warnings.warn(
            f"labels may not follow their photos, since {note.parent} can't be written: "
            f"{error.strerror}",
            stacklevel=1,
        )


def register(file: Path) -> None:
    """Note where a folder's own file is, for photos that will leave that folder."""
    note = data_folder("labels-files") / name_for(file)
    if not os.path.exists(note):
        keep_note(note, os.fsencode(file.resolve()))


def registered_files() -> list[Path]:
    """Those that are there now. The others may be on a drive that will come back."""
    notes = filter(os.path.isfile, sorted(data_folder("labels-files").glob("[!.]*")))
    files = (Path(os.fsdecode(note.read_bytes())) for note in notes)
    return list(filter(os.path.isfile, files))
