"""Frames of video files, through PyAV."""

import os
import stat
import struct
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from fastta.core.words import needs_extra
from fastta.io.images.hdr import tone_map

EXTENSIONS = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".mts", ".m2ts", ".ts", ".wmv", ".flv", ".3gp", ".ogv"),
}
# A file that is really a playlist fetches nothing, and a title need not be UTF-8.
OPENING = {"options": {"protocol_whitelist": "none"}, "metadata_errors": "replace"}
MISSING_SECONDS = 0.25  # a file that ends this much sooner than it says is cut off


def is_video(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in EXTENSIONS


def library() -> Any:
    try:
        import av
    except ImportError:
        raise ImportError(needs_extra("video", "video")) from None
    return av


class Origin(NamedTuple):
    """Where an image of a `Footage` came from."""

    path: str
    time: float | None = None  # in seconds from the video's start
    error: str | None = None


class Footage:
    """Paths in turn, with each video replaced by its frames. `origins` gains one for each."""

    def __init__(self, paths: Iterable[Path], fps: float) -> None:
        library()
        self._paths, self._fps = paths, fps
        self.origins: deque[Origin] = deque()

    def __length_hint__(self) -> int:
        return length_hint(self._paths)  # which tells files from a feed

    def __iter__(self) -> Iterator[Path | Image.Image | bytes]:
        for path in self._paths:
            if not is_video(path):
                self.origins.append(Origin(str(path)))
                yield path
                continue
            try:
                for time, frame in read_frames(path, self._fps):
                    self.origins.append(Origin(str(path), time))
                    yield frame
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or str(error)
                self.origins.append(Origin(str(path), error=cause))
                yield b""  # no image, which keeps the error's place among the rows


def read_frames(path: Path, fps: float) -> Iterator[tuple[float, Image.Image]]:
    """The first frame of every 1/`fps` seconds, upright, with its time.

    A damaged file gives the frames that it has, and then raises a ValueError.
    """
    av = library()
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError("not a video file")
    rate, next_slot = Fraction(fps).limit_denominator(10**6), 0
    try:
        with path.open("rb") as file, av.open(file, **OPENING) as video:
            for time, frame, pixel_shape in _decoded(video):
                if (slot := int(time * rate)) >= next_slot:
                    next_slot = slot + 1
                    yield round(float(time), 3), _as_seen(frame, pixel_shape)
    except av.FFmpegError as error:
        raise ValueError(f"the video is damaged or cut off: {error.strerror}") from None
    if next_slot == 0:
        raise ValueError("the video has no frames")


def _decoded(video: Any) -> Iterator[tuple[Fraction, Any, Fraction]]:
    if not video.streams.video:
        raise ValueError("the file holds no video")
    stream = video.streams.best("video")
    frame_rate = stream.average_rate or Fraction(25)
    began = (video.start_time or 0) / 1e6
    first, count, packets, reached, failure = None, 0, 0, 0.0, None
    for packet in video.demux():  # sound too, which may go on after the pictures
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = (stamp + (packet.duration or 0)) * packet.time_base
            reached = max(reached, float(end) - began)
        if packet.stream.index != stream.index:
            continue
        packets += packet.size > 0
        try:
            frames = packet.decode()
        except library().FFmpegError as error:  # the frames after it may be sound
            frames, failure = [], error
        for frame in frames:
            time = count / frame_rate if frame.pts is None else frame.pts * stream.time_base
            first, count = time if first is None else first, count + 1
            yield time - first, frame, stream.sample_aspect_ratio or Fraction(1)
    promised = (video.duration or 0) / 1e6
    if packets < stream.frames:  # a cut AVI file's duration is guessed from its size
        promised = max(promised, float(stream.frames / frame_rate))
    if reached < promised - max(MISSING_SECONDS, 2 / frame_rate):
        raise ValueError(f"the video is cut off at {reached:.1f} of {promised:.1f} seconds")
    if failure is not None:
        raise failure


def _as_seen(frame: Any, pixel_shape: Fraction) -> Image.Image:
    image: Image.Image = frame.to_image(width=round(frame.width * pixel_shape), height=frame.height)
    if to_srgb := tone_map(frame.color_primaries, frame.color_trc):
        image = image.filter(to_srgb)
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
        if a * d < b * c:  # mirrored. `rotation` is from the first row, which a flip leaves alone
            image = ImageOps.flip(image)
    return image.rotate(frame.rotation, expand=True) if frame.rotation else image
