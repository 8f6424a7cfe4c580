"""HDR photos, PNGs with long notes, JPEG XL, and the libraries of Apple's Photos."""

import io
import struct
import sys
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from fastta.io.images import find_images, read_image
from fastta.io.images.header import MAX_PIXELS
from fastta.io.labels import Photos
from fastta.io.video import read_frames
from fastta.web.review.previews import preview
from tests.io.hdr_signals import HLG, PQ, hdr_signal
from tests.io.test_images import assert_looks_like, found, scene, touch

PIXELS = np.asarray(scene())
LINEAR = ((PIXELS / 255 + 0.055) / 1.055) ** 2.4  # as imagecodecs marks deep JPEG XL files
MIB = 1 << 20


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def with_chunks(png, *chunks, place=33):
    """After the header, or with a `place` of -12 after the pixels."""
    return png[:place] + b"".join(chunks) + png[place:]


def as_avif(signal, transfer):
    samples = np.round(1023 * signal).astype("u2")
    codes = {"primaries": 9, "transfer": transfer, "matrix": 9}
    return imagecodecs.avif_encode(samples, 95, speed=10, bitspersample=10, **codes)


def as_heic(signal, transfer):
    samples = np.round(65535 * signal).astype("u2")
    heic = pytest.importorskip("pillow_heif").from_bytes("RGB;16", scene().size, samples.tobytes())
    codes = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9}
    heic.save(file := io.BytesIO(), quality=95, chroma=444, **codes)
    return file.getvalue()


def as_png(signal, transfer):
    png = imagecodecs.png_encode(np.round(65535 * signal).astype("u2"))
    return with_chunks(png, chunk(b"cICP", bytes([9, transfer, 0, 1])))


def with_profile(signal, transfer):
    """As Apple's HEIC and JPEG XL's decoder say it."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile += b"cicp" + bytes([0, 0, 0, 0, 9, transfer, 0, 1])
    picture = Image.fromarray(np.round(255 * signal).astype("u1"))
    return saved(picture, "WEBP", lossless=True, icc_profile=profile)


@pytest.mark.parametrize("transfer", [PQ, HLG])
@pytest.mark.parametrize("encode", [as_avif, as_heic, as_png, with_profile])
def test_an_hdr_photo_looks_as_its_ordinary_version(encode, transfer):
    picture = scene().point(lambda value: value * 0.9)  # below the highlights
    image = read_image(encode(hdr_signal(picture, transfer), transfer))
    assert_looks_like(image, picture)
    assert read_image(image).tobytes() == image.tobytes()


def test_hdr_highlights_keep_their_order_and_their_hue():
    def seen(colour, nits):
        signal = hdr_signal(Image.new("RGB", (4, 4), colour), PQ, nits)
        return read_image(as_png(signal, PQ)).getpixel((0, 0))

    assert 240 < seen("white", 203)[0] < seen("white", 260)[0] < seen("white", 4000)[0]
    assert seen((255, 128, 64), 2000) == pytest.approx((255, 128, 64), abs=6)


def test_an_ordinary_avif_is_left_alone():
    assert_looks_like(read_image(as_avif(PIXELS / 255, 13)), scene())


LONG = zlib.compress(bytes(3 * MIB))
NOTES = {
    "packed": lambda: [chunk(b"zTXt", b"workflow\0\0" + LONG)],
    "XMP": lambda: [chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + LONG)],
    "profile": lambda: [chunk(b"iCCP", b"printer\0\0" + LONG)],
    "damaged": lambda: [chunk(b"zTXt", b"exif\0\0no zlib"), chunk(b"iTXt", b"XML:com.adobe.xmp")],
    "plain": lambda: [chunk(b"tEXt", b"prompt\0" + b"a" * MIB)] * 65,
}


@pytest.mark.parametrize("place", [33, -12])
@pytest.mark.parametrize("notes", NOTES)
def test_a_png_with_long_notes_is_read(notes, place):
    for samples in (PIXELS, PIXELS.astype("u2") * 257):
        png = with_chunks(imagecodecs.png_encode(samples), *NOTES[notes](), place=place)
        assert read_image(png).tobytes() == scene().tobytes()


def test_notes_that_would_unpack_to_gigabytes_are_not_unpacked():
    packed = zlib.compress(bytes(MIB - 1))
    titles = [b"XML:com.adobe.xmp", *(b"%d" % n for n in range(3))] * 500
    notes = (chunk(b"zTXt", title + b"\0\0" + packed) for title in titles)
    png = with_chunks(saved(scene(), "PNG"), *notes)
    read_image(png)  # for the imports
    tracemalloc.start()
    assert read_image(png).tobytes() == scene().tobytes()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * MIB


def upside_down_exif():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    return exif.tobytes()


XMP, TURN = b"XML:com.adobe.xmp", b'<x tiff:Orientation="3"/>'
RAW_EXIF = b"\nexif\n0\n" + (upside_down_exif() + bytes(MIB)).hex().encode()
UPSIDE_DOWN = {
    "short XMP": chunk(b"iTXt", XMP + b"\0\0\0en\0\0" + TURN),
    "long XMP": chunk(b"iTXt", XMP + b"\0\1\0\0\0" + zlib.compress(b" " * 2 * MIB + TURN)),
    "endless XMP": chunk(b"zTXt", XMP + b"\0\0" + zlib.compress(TURN + b" " * 17 * MIB, 1)),
    "long EXIF": chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(RAW_EXIF)),
    "EXIF": chunk(b"eXIf", upside_down_exif()[6:]),
}


@pytest.mark.parametrize("place", [33, -12])
@pytest.mark.parametrize("note", UPSIDE_DOWN)
def test_a_png_keeps_an_orientation_that_lies_among_long_notes(note, place):
    turned, notes = PIXELS[::-1, ::-1].copy(), [*NOTES["packed"](), UPSIDE_DOWN[note]]
    for samples in (turned, turned.astype("u2") * 257):
        png = with_chunks(imagecodecs.png_encode(samples), *notes, place=place)
        assert read_image(png).tobytes() == scene().tobytes()


@pytest.fixture
def jxl():
    return pytest.importorskip("pillow_jxl")


@pytest.mark.parametrize(
    "samples",
    [
        PIXELS,
        (LINEAR * 65535).astype("u2"),
        LINEAR.astype("f2"),
        LINEAR.astype("f4"),
        np.dstack([PIXELS * (PIXELS < 255), 255 * (PIXELS[..., 0] < 255)]).astype("u1"),
        np.stack([PIXELS, PIXELS // 2]),
    ],
    ids=["8 bits", "16 bits", "half floats", "floats", "transparent", "animated"],
)
def test_jpeg_xl(jxl, samples):
    for has_boxes in (False, True):
        content = imagecodecs.jpegxl_encode(samples, effort=1, usecontainer=has_boxes)
        assert_looks_like(read_image(content), scene())


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f2", 1), ("f4", 1)])
def test_grey_jpeg_xl_with_alpha(jxl, dtype, white):
    grey = scene().convert("L")
    samples = np.dstack([grey, np.full_like(grey, 255)]) / 255
    samples[:8, :, 1] = 0
    content = imagecodecs.jpegxl_encode((samples * white).astype(dtype), effort=1, lossless=True)
    grey.paste(255, (0, 0, grey.width, 8))
    assert_looks_like(read_image(content), grey.convert("RGB"))


def test_a_jpeg_repacked_as_jpeg_xl_is_turned_once(jxl):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    jpeg = saved(scene().rotate(90, expand=True), "JPEG", exif=exif)
    assert read_image(imagecodecs.jpegxl_encode_jpeg(jpeg)).tobytes() == read_image(jpeg).tobytes()


def test_a_cut_off_jpeg_xl_is_refused(jxl):
    content = imagecodecs.jpegxl_encode(PIXELS, effort=1)
    for end in (2, 9, len(content) // 2, len(content) - 1):
        with pytest.raises(ValueError, match="cut off"):
            read_image(content[:end])


def test_a_huge_jpeg_xl_is_refused_before_it_is_decoded(jxl, monkeypatch):
    black = np.zeros((4001, MAX_PIXELS // 4000), "u1")
    content = imagecodecs.jpegxl_encode(black, effort=1, lossless=True)
    monkeypatch.setattr(jxl.JpegXLImagePlugin, "Decoder", None)
    with pytest.raises(ValueError, match=f"limit of {MAX_PIXELS:,} pixels"):
        read_image(content)


def test_jpeg_xl_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_jxl.JpegXLImagePlugin", None)
    with pytest.raises(ValueError, match=r'install "\.\[jxl\]"'):
        read_image(imagecodecs.jpegxl_encode(PIXELS, effort=1))


def test_only_the_originals_of_an_apple_library_count(tmp_path, monkeypatch):
    originals = ["New.photoslibrary/originals/A/a.heic", "Old.photolibrary/Masters/2009/b.jpg"]
    others = ["resources/masters/c.jxl"]
    touch(tmp_path, *originals, *others, "New.photoslibrary/resources/derivatives/masters/a.jpeg")
    touch(tmp_path, "Old.photolibrary/Previews/b.jpg", "Old.photolibrary/Thumbnails/b.jpg")
    assert found(tmp_path) == originals + others
    monkeypatch.chdir(tmp_path / "New.photoslibrary")
    assert [path.as_posix() for path in find_images(["."])] == ["originals/A/a.heic"]


def test_the_shared_files_show_their_elephant(shared, jxl):
    pytest.importorskip("av")
    pytest.importorskip("pillow_heif")
    media, plain = shared / "files/media", read_image(shared / "files/images/plain.png")

    def distance(image):
        is_grey = image.getchannel("R") == image.getchannel("B")
        pair = [image.resize(plain.size), plain]
        if is_grey:  # these have scales of their own
            pair = [ImageOps.autocontrast(picture.convert("L")) for picture in pair]
        return np.abs(np.subtract(*pair, dtype=float)).mean()

    paths = list(find_images([media, shared / "files/images"]))
    paths.remove(shared / "files/images/5band-f32.tif")
    assert len(paths) == 12
    for index, path in enumerate(paths):
        assert distance(read_image(path)) < 7, path
        assert distance(read_image(preview(Photos(paths), index, "large"))) < 8, path
    for name in ("latin1-title.mp4", "mirrored.mp4"):
        assert [distance(frame) < 8 for _, frame in read_frames(media / name, 2)] == [True] * 2
