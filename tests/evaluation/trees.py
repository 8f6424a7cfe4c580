"""Small copies of the data sets' trees, written out independently of the readers' table."""

import json

import numpy as np
from PIL import Image

NAMES = ["red_ring", "blue star", "square"]
WNIDS = [f"n{number:08}" for number in range(12)]
SPLITS = {
    "caltech101": ("caltech-101", "101_ObjectCategories", "Caltech101"),
    "cars": ("stanford_cars", ".", "StanfordCars"),
    "dtd": ("dtd", "images", "DescribableTextures"),
    "eurosat": ("eurosat", "2750", "EuroSAT"),
    "flowers102": ("oxford_flowers", "jpg", "OxfordFlowers"),
    "food101": ("food-101", "images", "Food101"),
    "pets": ("oxford_pets", "images", "OxfordPets"),
    "sun397": ("sun397", "SUN397", "SUN397"),
    "ucf101": ("ucf101", "UCF-101-midframes", "UCF101"),
}
WORDNET = {
    "imagenet": ("imagenet", "images/val", WNIDS),
    "imagenet-sketch": ("imagenet-sketch", "images", WNIDS),
    "imagenet-a": ("imagenet-adversarial", "imagenet-a", WNIDS[3::4]),
    "imagenet-r": ("imagenet-rendition", "imagenet-r", WNIDS[3::4]),
    "imagenet-v2": ("imagenetv2", "imagenetv2-matched-frequency-format-val", range(12)),
    "imagenet-c/fog": ("imagenet-c", "fog/5", WNIDS),
}


def picture(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8), (shade % 256, 7 * shade % 256, 90)).save(path, "JPEG")


def write_split(root, name, names=NAMES, each=2):
    folder, images, split = SPLITS[name]
    rows = [[f"{n}/{i}.jpg", label, n] for label, n in enumerate(names) for i in range(each)]
    for shade, (path, _, _) in enumerate(rows):
        picture(root / folder / images / path, 20 * shade)
    parts = {"train": [["not-downloaded.jpg", 0, names[0]]], "val": [], "test": rows}
    (root / folder / f"split_zhou_{split}.json").write_text(json.dumps(parts), encoding="utf-8")


def write_wordnet(root, name):
    folder, images, present = WORDNET[name]
    for shade, wnid in enumerate(present):
        picture(root / folder / images / str(wnid) / "a.JPEG", 20 * shade)
        (root / folder / images / str(wnid) / "README.txt").write_text("not an image")
    (root / folder / images / "README.txt").write_text("not a class")
    lines = "".join(f"{wnid} class {number}\r\n" for number, wnid in enumerate(WNIDS))
    (root / folder / "classnames.txt").write_bytes(f"\ufeff{lines}\r\n".encode())


def write_aircraft(root):
    folder = root / "fgvc_aircraft"
    picture(folder / "images" / "0034309.jpg")
    picture(folder / "images" / "1025794.jpg", 99)
    (folder / "variants.txt").write_text("707-320\nCessna 172\nF/A-18\n")
    (folder / "images_variant_test.txt").write_text("0034309 F/A-18\n1025794 Cessna 172\n")


def write_cifar(root, classes=10, corruption="fog"):
    """Four images a severity, whose bytes are all 10 × severity + their number."""
    folder = root / f"CIFAR-{classes}-C"
    folder.mkdir(parents=True, exist_ok=True)
    shades = np.array([10 * severity + i for severity in range(1, 6) for i in range(4)], np.uint8)
    np.save(folder / f"{corruption}.npy", np.tile(shades[:, None, None, None], (1, 32, 32, 3)))
    np.save(folder / "labels.npy", np.array([3, 8, 0, classes - 1] * 5, np.uint8))
