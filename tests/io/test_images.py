"""Photos as people have them."""

import os
import struct
import zlib
from collections import Counter

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from fastta.io.images import class_folders, colours, find_images, read_content, read_image, reading
from fastta.io.images.header import MAX_PIXELS

RED, GREEN, BLUE, WHITE = (200, 30, 30), (30, 200, 30), (30, 30, 200), (255, 255, 255)


def scene():
    """Three coloured quarters and a white one, so that every flip and turn shows."""
    picture = Image.new("RGB", (96, 64), WHITE)
    picture.paste(RED, (0, 0, 48, 32))
    picture.paste(GREEN, (48, 0, 96, 32))
    picture.paste(BLUE, (0, 32, 48, 64))
    return picture


def assert_looks_like(image, expected):
    assert (image.mode, image.size) == ("RGB", expected.size)
    difference = np.asarray(image, float) - np.asarray(expected.convert("RGB"), float)
    assert np.abs(difference).mean() < 4


def reread(tmp_path, name, image, **options):
    image.save(tmp_path / name, **options)
    return read_image(tmp_path / name)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def link(path, target):
    try:
        path.symlink_to(target, target_is_directory=target.is_dir())
    except OSError:
        pytest.skip("this account can't make symbolic links")


def found(root):
    return [path.relative_to(root).as_posix() for path in find_images([root])]


def test_nested_folders_odd_names_and_upper_case_are_found_in_order(tmp_path):
    names = ["A.JPG", "b/c/d.Png", "b/été à la mer.jpeg", "z.tiff"]
    touch(tmp_path, *reversed(names), "notes.txt", "b/A.JPG.xmp")
    assert found(tmp_path) == names


def test_hidden_and_side_files_are_passed_over(tmp_path):
    side = [".DS_Store", "._x.jpg", "Thumbs.db"]
    touch(tmp_path, "x.jpg", *side, ".thumbnails/x.jpg", "__MACOSX/x.jpg", "@eaDir/x.jpg")
    assert found(tmp_path) == ["x.jpg"]
    assert list(find_images(tmp_path / name for name in side)) == []


@pytest.mark.parametrize("name", ["#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot"])
def test_a_file_servers_bin_or_snapshot_is_read_only_if_it_is_named(tmp_path, name):
    touch(tmp_path, f"{name}/gone.jpg", f"recycle/{name}/gone.jpg", "recycle/x.jpg", "#1/y.jpg")
    assert found(tmp_path) == ["#1/y.jpg", "recycle/x.jpg"]
    assert [folder.name for folder in class_folders(tmp_path)] == ["#1", "recycle"]
    with pytest.warns(UserWarning, match="is read because it was named"):
        assert found(tmp_path / name) == ["gone.jpg"]


def test_the_files_that_are_passed_over_are_counted_by_kind(tmp_path):
    touch(tmp_path, "a.jpg", "a.CR3", "b/b.cr3", "c.mov", "README", "Thumbs.db", "#recycle/d.cr3")
    passed_over = Counter()
    touch(tmp_path, "fastta-labels.csv", "fastta-tags-2.csv", "a.jpg.xmp")
    assert list(find_images([tmp_path], passed_over)) == [tmp_path / "a.jpg"]
    assert passed_over == {".cr3": 2, ".mov": 1, "no extension": 1}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("read", [read_content, read_image])
def test_a_pipe_is_refused_by_name_and_not_waited_for(tmp_path, read):
    os.mkfifo(tmp_path / "x.jpg")
    with pytest.raises(OSError, match=r"a pipe, not an image file.*x\.jpg"):
        read(tmp_path / "x.jpg")


def test_a_named_file_is_kept_whatever_its_extension(tmp_path):
    scene().save(tmp_path / "frame", format="PNG")
    (path,) = find_images([tmp_path / "frame"])
    assert_looks_like(read_image(path), scene())


def test_links_are_followed_but_not_round_a_loop(tmp_path):
    touch(tmp_path, "album/a.jpg", "elsewhere/b.jpg")
    album = tmp_path / "album"
    link(album / "c.jpg", tmp_path / "elsewhere/b.jpg")
    link(album / "gone.jpg", tmp_path / "nothing")
    link(album / "more", tmp_path / "elsewhere")
    link(album / "self", album)
    link(album / "up", tmp_path)
    assert found(album) == ["a.jpg", "c.jpg", "gone.jpg", "more/b.jpg"]


def test_a_folder_that_cannot_be_listed_comes_out_to_be_reported(tmp_path, monkeypatch):
    touch(tmp_path, "locked/a.jpg", "z.jpg")
    listdir = os.listdir

    def guarded(folder):
        if folder.name == "locked":
            raise PermissionError
        return listdir(folder)

    monkeypatch.setattr(os, "listdir", guarded)
    assert found(tmp_path) == ["locked", "z.jpg"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "bmp", "gif", "ppm"])
def test_formats(tmp_path, suffix):
    assert_looks_like(reread(tmp_path, f"a.{suffix}", scene()), scene())


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize(
    ("orientation", "store"),
    [
        (2, np.fliplr),
        (3, lambda pixels: np.rot90(pixels, 2)),
        (4, np.flipud),
        (5, lambda pixels: pixels.swapaxes(0, 1)),
        (6, np.rot90),
        (7, lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1)),
        (8, lambda pixels: np.rot90(pixels, -1)),
    ],
)
def test_exif_rotation_is_applied_once(tmp_path, suffix, orientation, store):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = Image.fromarray(store(np.asarray(scene())))
    upright = reread(tmp_path, f"a.{suffix}", stored, exif=exif)
    assert_looks_like(upright, scene())
    assert_looks_like(read_image(upright), scene())


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("CMYK", "jpg"), ("CMYK", "tiff"), ("L", "jpg"), ("P", "png"), ("1", "png")],
)
def test_colour_modes(tmp_path, mode, suffix):
    stored = scene().quantize(4) if mode == "P" else scene().convert(mode)
    expected = stored if mode in ("L", "1") else scene()
    assert_looks_like(reread(tmp_path, f"a.{suffix}", stored), expected)


@pytest.mark.parametrize(
    ("dtype", "scale", "suffix"),
    [("<u2", 257, "png"), (">u2", 257, "tiff"), ("<u2", 257, "pgm"), ("f4", 1 / 255, "tiff")],
)
def test_deep_greys_are_scaled_and_not_clipped(tmp_path, dtype, scale, suffix):
    grey = scene().convert("L")
    deep = Image.fromarray((np.asarray(grey, float) * scale).astype(dtype))
    assert_looks_like(reread(tmp_path, f"a.{suffix}", deep), grey)


@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", "png"), ("RGBA", "gif"), ("P", "png")])
def test_transparency_shows_white(tmp_path, mode, suffix):
    stored = scene().convert("RGBA")
    stored.paste((0, 0, 0, 0), (48, 32, 96, 64))
    stored = stored.quantize(4) if mode == "P" else stored
    assert_looks_like(reread(tmp_path, f"a.{suffix}", stored), scene())


def test_an_embedded_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    renamed = srgb.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    swapped = renamed.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    stored = Image.merge("RGB", scene().split()[::-1])
    assert_looks_like(reread(tmp_path, "a.png", stored, icc_profile=swapped), scene())
    assert_looks_like(reread(tmp_path, "b.png", scene(), icc_profile=b"nonsense"), scene())


def test_a_gif_gives_its_first_frame(tmp_path):
    later = [Image.new("RGB", scene().size)]
    assert_looks_like(
        reread(tmp_path, "a.gif", scene(), save_all=True, append_images=later), scene()
    )


@pytest.mark.parametrize("size", [(1, 1), (30_000, 1)])
def test_tiny_and_very_long_images(tmp_path, size):
    picture = Image.new("RGB", size, RED)
    assert_looks_like(reread(tmp_path, "a.png", picture), picture)


def test_heic(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    pillow_heif.from_pillow(scene()).save(tmp_path / "a.HEIC", quality=95)
    assert_looks_like(read_image(tmp_path / "a.HEIC"), scene())


def test_heic_without_the_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_formats", lambda: ["JPEG"])
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(ValueError, match=r'install "\.\[heic\]"'):
        read_image(tmp_path / "a.heic")


def test_a_large_jpeg_is_decoded_smaller_but_not_below_the_side_asked_for(tmp_path):
    scene().resize((960, 640)).save(tmp_path / "a.jpg")
    assert read_image(tmp_path / "a.jpg", min_side=100).size == (240, 160)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_any_other_large_image_is_shrunk_before_it_is_handed_on(tmp_path, monkeypatch, mode):
    monkeypatch.setattr(reading, "LARGE_PIXELS", 1000)
    monkeypatch.setattr(colours, "PIXELS_AT_ONCE", 1000)
    stored = scene().convert("RGBA")
    stored.paste((0, 0, 0, 0), (48, 32, 96, 64))
    {"RGB": scene(), "RGBA": stored, "P": stored.quantize(4)}[mode].save(tmp_path / "a.png")
    assert_looks_like(read_image(tmp_path / "a.png", min_side=20), scene().reduce(3))
    assert read_image(tmp_path / "a.png").size == scene().size


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "bmp", "tiff"])
def test_a_cut_off_image_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match="cut off"):
        read_image(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n", "not an image"),
    ],
)
def test_other_content_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("side", [13_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header_alone(tmp_path, side):
    path = tmp_path / "a.png"
    scene().save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"limit of {MAX_PIXELS:,} pixels"):
        read_image(path)


def test_the_callers_image_is_left_as_it_was():
    picture = scene()
    picture.info["comment"] = "mine"
    assert read_image(picture) is not picture
    assert picture.info == {"comment": "mine"}
