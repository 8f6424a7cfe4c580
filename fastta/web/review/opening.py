"""Opens the page in a browser without putting its token on a command line, which all can read."""

import html
import os
import sys
import tempfile
import threading
import webbrowser
from pathlib import Path

from fastta.io.outputs import Output, nothing_lost

REDIRECT = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={address}">
<title>fastta review</title>
<a href="{address}">Open the review page</a>
"""


class Opener:
    """The browser gets the name of a private file, which sends it on to the address."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def open(self, address: str) -> bool:
        """Whether a browser was asked to."""
        if not _has_screen():
            return False
        try:
            # A browser in a snap can read neither /tmp nor the home's hidden folders.
            self._folder = tempfile.TemporaryDirectory(prefix="fastta-review-", dir=Path.home())
            file = Path(self._folder.name, "open.html")
            Output(file, nothing_lost).write(REDIRECT.format(address=html.escape(address)).encode())
        except OSError:  # a read-only home: the printed address still works
            return False
        # For some browsers, this call lasts until they are closed.
        threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
        return True

    def close(self) -> None:
        """Remove the file, once the page is open or never will be."""
        if self._folder:
            self._folder.cleanup()


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
