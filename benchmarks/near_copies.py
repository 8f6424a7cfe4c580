"""How many copies of real photos are found, and how many distinct photos are marked as copies.

    python benchmarks/near_copies.py FOLDER [FOLDER ...] [--part fit|test|all] [--list]

Each kind of copy is tried alone: a folder's photos are mixed with one copy of each photo of the
part. A copy is found if it ends up in the group of its photo. The fit part is the first half of a
folder by file name, and the test part the second. No model is needed.
"""

import argparse
import io
from pathlib import Path

import numpy as np
from PIL import Image
from speed.clock import Row
from speed.report import print_table

from fastta.io.images import find_images, image_key, read_content, read_image
from fastta.jobs.near_copies import Thumbnails, find_originals

KINDS = {
    "resized": {"resize"},
    "recompressed": {"recompress"},
    "cropped": {"crop"},
    "all three": {"crop", "resize", "recompress"},
}


def copy_of(photo: Image.Image, changes: set[str], rng: np.random.Generator) -> bytes:
    """Cut by 2 to 10% of its width and of its height, halved, or saved at quality 40 to 70."""
    if "crop" in changes:
        cut = rng.uniform(0.02, 0.1, 2) * photo.size
        start = cut * rng.random(2)
        photo = photo.crop((*start.round(), *(start + photo.size - cut).round()))
    if "resize" in changes:
        photo = photo.resize((photo.width // 2, photo.height // 2), Image.Resampling.BICUBIC)
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=int(rng.integers(40, 71)) if "recompress" in changes else 95)
    return file.getvalue()


def measure(folder: Path, part: str, lists_marked: bool) -> Row:
    paths = [str(path) for path in sorted(find_images([folder]), key=lambda p: (p.name, p))]
    half = len(paths) // 2
    rows = {"fit": range(half), "test": range(half, len(paths)), "all": range(len(paths))}[part]
    keys = [image_key(read_content(path)) for path in paths]
    thumbnails = Thumbnails(None)

    originals = find_originals(keys, paths, thumbnails)
    marked = [(row, original) for row in rows if (original := originals[row]) is not None]
    exact = sum(keys[row] == keys[original] for row, original in marked)
    if lists_marked:
        for row, original in marked:
            print(paths[row], paths[original], sep="\t")

    rng = np.random.default_rng(0)
    copy_keys: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for row in rows:
        photo = read_image(paths[row])
        for kind, changes in KINDS.items():
            content = copy_of(photo, changes, rng)
            copy_keys[kind].append(key := image_key(content))
            thumbnails.add(key, content, read_image(content))

    result: Row = {"set": folder.name, "photos": len(rows)}
    for kind, copies in copy_keys.items():
        originals = find_originals(keys + copies, paths + [None] * len(copies), thumbnails)
        groups = [row if original is None else original for row, original in enumerate(originals)]
        found = [groups[row] == group for row, group in zip(rows, groups[len(keys) :], strict=True)]
        result[kind] = 100 * float(np.mean(found))
    return result | {"marked, same file": exact, "marked, other": len(marked) - exact}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--part", choices=["fit", "test", "all"], default="test")
    parser.add_argument("--list", action="store_true", help="print the photos that are marked")
    args = parser.parse_args()
    rows = [measure(folder, args.part, args.list) for folder in args.folders]
    print_table("Copies found (%), and photos marked before any copy was added", rows)


if __name__ == "__main__":
    main()
