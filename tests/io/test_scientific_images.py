"""The images of microscopes and satellites."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from fastta.io.images import read_image
from tests.io.test_images import assert_looks_like, scene

pytestmark = pytest.mark.filterwarnings("error")

COLOUR = np.asarray(scene()) / 255
GREY = np.tile(np.linspace(0, 1, 96), (64, 1))


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def bands(samples, **options):
    """As GDAL writes them, with no word of colour."""
    return tiff(samples, photometric="minisblack", planarconfig="contig", **options)


def assert_shows(content, values):
    assert_looks_like(read_image(content), Image.fromarray((255 * values).round().astype("u1")))


@pytest.mark.parametrize("write", [tiff, imagecodecs.png_encode, imagecodecs.jpeg2k_encode])
@pytest.mark.parametrize("values", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_fewer_bits_in_a_16_bit_file_fill_the_range(write, values, bits):
    assert_shows(write((values * (2**bits - 1)).astype("u2")), values)


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        *(("f4", 0, 1.02), ("f4", -0.01, 1), ("f2", 0, 1), ("f8", 0, 255), ("f4", 0, 4095)),
        *(("f4", -1, 1), ("f4", 0, 7), ("f4", 0, 1e-6), ("f4", 270, 310), ("u2", 7000, 7600)),
        *(("i2", -1000, 3000), ("i1", -128, 127), ("u4", 0, 2**32 - 1), (">u2", 0, 4095)),
    ],
)
def test_any_range_of_values_runs_from_black_to_white(dtype, black, white):
    assert_shows(tiff((black + GREY * (white - black)).astype(dtype)), GREY)


@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("f4", 1)])
@pytest.mark.parametrize("values", [0.4 * GREY, 0 * GREY + 0.5], ids=["dim", "flat"])
def test_a_dim_or_flat_picture_stays_as_it_is(dtype, white, values):
    assert_shows(tiff((values * white).astype(dtype)), values)


def test_hot_pixels_and_missing_data_do_not_set_the_range():
    hot = (GREY * 4095).astype("u2")
    hot[0, :3] = 65535
    assert_shows(tiff(hot), GREY)
    for missing, tags in [(np.nan, []), (-9999, [(42113, "s", 0, "-9999")])]:
        holed = np.where(GREY < 0.2, missing, GREY).astype("f4")
        assert_shows(tiff(holed, extratags=tags), np.where(GREY < 0.2, 0, GREY))


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "tile": (32, 32)}])
def test_planar_min_is_white_and_three_plain_bands(dtype, white, options):
    colour, negative = (COLOUR * white).astype(dtype), ((1 - GREY) * white).astype(dtype)
    planes = np.moveaxis(colour, -1, 0)
    for photometric in ("rgb", "minisblack"):
        planar = tiff(planes, photometric=photometric, planarconfig="separate", **options)
        assert_shows(planar, COLOUR)
    assert_shows(bands(colour, **options), COLOUR)
    assert_shows(tiff(negative, photometric="miniswhite", **options), GREY)


@pytest.mark.parametrize("count", [2, 4, 5, 13])
def test_other_numbers_of_bands_are_refused_by_that_number(count):
    with pytest.raises(ValueError, match=f"^the image has {count} bands"):
        read_image(bands(np.zeros((8, 8, count), "f4")))


def test_several_bands_are_read_if_the_file_says_which_are_the_colours():
    five = np.dstack([COLOUR, GREY, GREY]).astype("f4")
    assert_shows(tiff(five, photometric="rgb", planarconfig="contig", extrasamples=[0, 0]), COLOUR)
    items = "".join(
        f'<Item name="COLORINTERP" sample="{band}" role="colorinterp">{colour}</Item>'
        for band, colour in enumerate(["Blue", "Green", "Red"], 2)
    )
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]
    assert_shows(bands(five[..., ::-1], extratags=tags), COLOUR)


@pytest.mark.parametrize("values", [GREY[..., None], COLOUR], ids=["grey", "colour"])
def test_alpha_shows_white(values):
    alpha = GREY[:, ::-1, None]
    seen = (values * alpha + 1 - alpha).squeeze()
    plain, multiplied = (
        np.dstack([colours * 4095, alpha * 65535]).astype("u2")
        for colours in (values, values * alpha)
    )
    assert_shows(imagecodecs.png_encode(plain), seen)
    extras = [0] * (values.shape[-1] - 1)
    assert_shows(bands(plain, extrasamples=[*extras, "unassalpha"]), seen)
    if values is COLOUR:
        assert_shows(bands(multiplied, extrasamples=[*extras, "assocalpha"]), seen)


def test_a_deep_tiff_is_turned_upright():
    stored = np.rot90(COLOUR * 65535).astype("u2")
    assert_shows(tiff(stored, extratags=[(274, "H", 1, 6)]), COLOUR)


@pytest.mark.parametrize(
    "write", [tiff, lambda samples: tiff(samples, compression="lzw"), imagecodecs.png_encode]
)
def test_a_cut_off_deep_image_is_refused(write):
    content = write(np.random.default_rng(0).integers(4096, size=(64, 64, 3), dtype="u2"))
    with pytest.raises(ValueError, match="cut off"):
        read_image(content[: len(content) * 9 // 10])
