"""Near-copies are found, and distinct pictures are left alone."""

import io
import random

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from fastta.io.images import find_images, image_key, read_image
from fastta.jobs.near_copies import Thumbnails, find_originals, groups, thumbnails


def picture(seed, size=(240, 180)):
    """Coloured blobs, about 15 pixels wide."""
    blobs = np.random.default_rng(seed).integers(0, 256, (size[1] // 15, size[0] // 15, 3), "u1")
    return Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)


def jpeg(image, quality=90, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality, **options)
    return file.getvalue()


def saved(folder, **contents):
    """The keys and paths of new files."""
    for name, content in contents.items():
        (folder / f"{name}.jpg").write_bytes(content)
    return [image_key(c) for c in contents.values()], [str(folder / f"{n}.jpg") for n in contents]


def originals_by_name(folder, **contents):
    names = list(contents)
    originals = find_originals(*saved(folder, **contents), Thumbnails(None))
    return {name: names[i] for name, i in zip(names, originals, strict=True) if i is not None}


def test_each_kind_of_copy_names_the_largest_image(tmp_path):
    photo, upright = picture(0), Image.Exif()
    upright[ExifTags.Base.Orientation] = 6
    cropped = photo.crop((20, 2, 236, 164))
    copies = {
        "half": jpeg(photo.reduce(2)),
        "recompressed": jpeg(photo, 40),
        "cropped": jpeg(cropped),
        "everything": jpeg(cropped.reduce(2), 40),
        "turned": jpeg(photo.transpose(Image.Transpose.ROTATE_90), exif=upright),
    }
    others = {f"other{seed}": jpeg(picture(seed)) for seed in range(1, 12)}
    found = originals_by_name(tmp_path, **copies, **others, original=jpeg(photo))
    assert found == dict.fromkeys(copies, "original")


def test_the_original_is_the_largest_as_stored_and_not_as_decoded(tmp_path):
    large, smaller = picture(0).resize((800, 800)), picture(0).resize((380, 380))
    assert originals_by_name(tmp_path, a=jpeg(smaller), b=jpeg(large)) == {"a": "b"}


def test_a_small_copy_of_a_sharp_drawing_is_found(tmp_path):
    drawing = picture(0).resize((64, 64)).convert("L").point(lambda level: 255 * (level > 128))
    small = drawing.resize((32, 32), Image.Resampling.BICUBIC)
    assert originals_by_name(tmp_path, a=jpeg(small, 60), b=jpeg(drawing)) == {"a": "b"}


def test_a_new_object_or_other_colours_make_another_picture(tmp_path):
    scene = picture(0).convert("L").convert("RGB")
    visited = scene.copy()
    ImageDraw.Draw(visited).ellipse((100, 80, 116, 96), "white")
    tinted = Image.fromarray(
        (np.asarray(scene, int) + np.array([30, -15, 0])).clip(0, 255).astype("u1")
    )
    assert originals_by_name(tmp_path, a=jpeg(scene), b=jpeg(visited), c=jpeg(tinted)) == {}


def test_featureless_images_match_only_exactly(tmp_path):
    blanks = {f"grey{n}": jpeg(Image.new("L", (60 + n, 60), 200 + n // 2)) for n in range(4)}
    assert originals_by_name(tmp_path, **blanks, same=blanks["grey1"]) == {"same": "grey1"}


def test_a_slow_pan_is_not_chained_into_one_group(tmp_path):
    view = picture(0, (480, 180))
    frames = {f"{x:03}": jpeg(view.crop((x, 0, x + 240, 180))) for x in range(0, 240, 8)}
    found = originals_by_name(tmp_path, **frames)
    assert len(found) > len(frames) / 2
    assert not set(found) & set(found.values())
    assert all(int(copy) - int(original) <= 40 for copy, original in found.items())


def test_more_copies_than_candidates_still_name_one_original(tmp_path):
    cropped = picture(0).crop((16, 12, 240, 180))
    copies = {f"copy{q}": jpeg(cropped, q) for q in range(50, 80)}
    found = originals_by_name(tmp_path, **copies, whole=jpeg(picture(0)))
    assert found == dict.fromkeys(copies, "whole")


def test_the_order_of_the_images_changes_nothing(tmp_path):
    view = picture(0, (480, 180))
    frames = [(f"{x:03}", jpeg(view.crop((x, 0, x + 240, 180)))) for x in range(0, 120, 8)]
    frames.append(("twin", frames[0][1]))
    expected = originals_by_name(tmp_path, **dict(frames))
    assert expected["twin"] == "000"
    for seed in range(3):
        random.Random(seed).shuffle(frames)
        assert originals_by_name(tmp_path, **dict(frames)) == expected


def test_exact_copies_need_no_file_and_unread_images_are_no_copies():
    keys = ["a", None, "b", "a", None, "b"]
    paths = [None, "bad.jpg", None, None, "worse.jpg", "gone.jpg"]
    assert find_originals(keys, paths, Thumbnails(None)) == [None, None, 5, 0, None, None]
    assert find_originals([], [], Thumbnails(None)) == []


def test_images_that_were_added_need_no_file():
    images, kept = [picture(0).reduce(2), picture(1), picture(0)], Thumbnails(None)
    keys = [image_key(image) for image in images]
    for key, image in zip(keys, images, strict=True):
        kept.add(key, image, image)
    assert find_originals(keys, [None] * 3, kept) == [2, None, None]


def test_a_replaced_file_is_not_taken_for_what_it_was(tmp_path):
    keys, paths = saved(tmp_path, a=jpeg(picture(0)), b=jpeg(picture(1)))
    saved(tmp_path, b=jpeg(picture(0), 50))
    assert find_originals(keys, paths, Thumbnails(None)) == [None, None]


def test_a_rerun_neither_decodes_nor_compares(tmp_path, monkeypatch):
    photos = {"a": jpeg(picture(0)), "b": jpeg(picture(1)), "c": jpeg(picture(0), 50)}
    keys, paths = saved(tmp_path, **photos)
    store = tmp_path / "store"
    assert find_originals(keys, paths, Thumbnails(store)) == [None, None, 0]

    monkeypatch.delattr(thumbnails, "read_content")
    assert find_originals(keys[::2], ["z.jpg", "c.jpg"], Thumbnails(store)) == [1, None]
    monkeypatch.delattr(groups, "are_copies")
    assert find_originals(keys, paths, Thumbnails(store)) == [None, None, 0]


@pytest.mark.parametrize("name", ["grocery", "clothing"])
def test_real_photos_and_their_copies_pair_up(shared, tmp_path, name):
    files = list(find_images([shared / "photos" / name]))[:20]  # of one or two classes
    contents = {}
    for number, file in enumerate(files):
        photo = read_image(file)
        cropped = photo.crop((25, 5, photo.width - 5, photo.height - 20))
        contents |= {f"{number}": file.read_bytes(), f"{number}-copy": jpeg(cropped.reduce(2), 40)}
    assert originals_by_name(tmp_path, **contents) == {f"{n}-copy": f"{n}" for n in range(20)}
