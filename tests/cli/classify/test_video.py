"""Video files."""

from pathlib import Path

import pytest
from PIL import Image, ImageChops, ImageStat

from fastta.demo import CLASSES, draw_pictures
from fastta.io.video import read_frames

av = pytest.importorskip("av")
PICTURES, LABELS = draw_pictures(6)


def write_video(path, rotation=0):
    """Each picture for one second."""
    options = {"movflags": "faststart"} if path.endswith("mp4") else {}
    with av.open(path, "w", options=options) as video:
        stream = video.add_stream("mpeg4", rate=5, bit_rate=4_000_000, gop_size=1)
        stream.width, stream.height = 128, 96
        if rotation:
            stream.set_display_rotation(rotation)
        for picture in PICTURES:
            stored = picture.rotate(-rotation).resize((128, 96))
            for _ in range(5):
                video.mux(stream.encode(av.VideoFrame.from_image(stored)))
        video.mux(stream.encode())


def test_each_row_has_its_time(classify):
    write_video("clip.mp4")
    outcome = classify("clip.mp4", "photos/00.png", "--fps", "1", "--method", "zero-shot")
    *frames, photo = outcome.rows
    assert [(row["path"], float(row["time"])) for row in frames] == [
        ("clip.mp4", n) for n in range(6)
    ]
    assert sum(row["label"] == CLASSES[n] for row, n in zip(frames, LABELS, strict=True)) >= 4
    assert (outcome.status, photo["path"], photo["time"]) == (0, "photos/00.png", "")
    assert [row["time"] for row in classify("clip.mp4", "--fps", "0.4").rows] == [
        "0.0",
        "2.6",
        "5.0",
    ]
    assert len(classify("clip.mp4", "--fps", "100").rows) == 30


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_frames_are_upright(tmp_path, rotation):
    write_video(str(tmp_path / "clip.mp4"), rotation)
    for picture, (_, frame) in zip(PICTURES, read_frames(tmp_path / "clip.mp4", 1), strict=True):
        difference = ImageChops.difference(picture, frame.resize(picture.size, Image.BICUBIC))
        assert max(ImageStat.Stat(difference).mean) < 9


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi"])
def test_a_cut_off_video_gives_its_frames_and_then_an_error(classify, name):
    write_video(name)
    assert classify(name).status == 0
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size * 2 // 3])
    outcome = classify(name, "photos/00.png", "--fps", "1")
    *frames, error, photo = outcome.rows
    assert 2 <= len(frames) <= 5
    assert all(row["label"] for row in (*frames, photo))
    assert (outcome.status, error["path"]) == (3, name)
    assert "cut off" in error["error"]


def test_a_file_that_is_no_video_gets_one_row(classify):
    Path("notes.mp4").write_text("not a video")
    (row,) = classify("notes.mp4").rows
    assert "damaged" in row["error"]


def test_a_video_among_photos_changes_nothing_for_them(classify):
    write_video("clip.mp4")
    photo, video = classify("photos/00.png", "clip.mp4", "--sort-into", "sorted").rows
    assert "time" not in photo
    assert "needs --fps" in video["error"]
