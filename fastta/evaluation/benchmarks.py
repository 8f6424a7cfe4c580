"""The papers' data sets: where their files lie, and the templates and values that go with them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from fastta.evaluation import layouts
from fastta.evaluation.layouts import ImageSet
from fastta.methods.baselines.adapt import ADAPT_TEMPERATURES
from fastta.methods.baselines.dota import DOTA_VALUES

# ruff: noqa: SIM905
# Long lists of names read better as text.

COOP = "https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md"
SEVEN, EIGHTY = "imagenet-7", "imagenet-80"  # CLIP's ensembles of templates

CORRUPTIONS = """gaussian_noise shot_noise impulse_noise defocus_blur glass_blur motion_blur
zoom_blur snow frost fog brightness contrast elastic_transform pixelate jpeg_compression""".split()
CIFAR10 = "airplane automobile bird cat deer dog frog horse ship truck".split()
CIFAR100 = """apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus
butterfly camel can castle caterpillar cattle chair chimpanzee clock cloud cockroach couch crab
crocodile cup dinosaur dolphin elephant flatfish forest fox girl hamster house kangaroo keyboard
lamp lawn_mower leopard lion lizard lobster man maple_tree motorcycle mountain mouse mushroom
oak_tree orange orchid otter palm_tree pear pickup_truck pine_tree plain plate poppy porcupine
possum rabbit raccoon ray road rocket rose sea seal shark shrew skunk skyscraper snail snake spider
squirrel streetcar sunflower sweet_pepper table tank telephone television tiger tractor train trout
tulip turtle wardrobe whale willow_tree wolf woman worm""".split()


Values = dict[str, dict[str, Any]]

# TPT and C-TPT use AugMix on the ten sets that are not of ImageNet's family.
_AUGMIX: Values = {"tpt": {"augmix": True}, "c-tpt": {"augmix": True}}


@dataclass(frozen=True)
class Benchmark:
    """One data set, in the layout of CoOp and TDA."""

    folder: str
    entries: dict[str, str]  # the paths under `folder` that `reader` takes, and what each holds
    reader: Callable[..., ImageSet]
    class_count: int
    templates: str = SEVEN
    values: Values = field(default_factory=dict)  # by method: the options published for this set
    views: int = 1  # AugMix views that are pooled before a cache
    source: str = COOP

    def read(self, folder: Path) -> ImageSet:
        """The test images in the set's own folder, or an error that shows what should be there."""
        paths = [folder / entry for entry in self.entries]
        try:
            for path in paths:
                path.stat()
            images = self.reader(*paths)
        except (FileNotFoundError, NotADirectoryError) as error:
            tree = "".join(f"\n    {entry:<45} {what}" for entry, what in self.entries.items())
            raise FileNotFoundError(
                f"{error.filename}: {error.strerror}. Expected:\n  {folder}{tree}\n"
                f"Where to get it: {self.source}"
            ) from None
        if len(images.classes.names) != self.class_count:
            warnings.warn(
                f"{folder} has {len(images.classes.names)} classes, not {self.class_count}: "
                "its figures do not compare with published ones",
                stacklevel=2,
            )
        return images


def _values(alpha: float, beta: float, rose_alpha: float, dota: str | None = None) -> Values:
    tda = {"alpha": alpha, "beta": beta}
    values = {"tda": tda, "rta-paper": tda, "rose-paper": {"alpha": rose_alpha, "beta": beta}}
    return {**values, "dota": dict(DOTA_VALUES[dota])} if dota else values


def _shifted_values(alpha: float, beta: float, rose_alpha: float) -> Values:
    return {**_values(alpha, beta, rose_alpha), "c-tpt": {"augmix": True, "dispersion": 20}}


def _split(
    folder: str, images: str, split: str, class_count: int, templates: str, values: Values
) -> Benchmark:
    entries = {images: "the images", f"split_zhou_{split}.json": "CoOp's split"}
    values = {**values, **_AUGMIX}
    return Benchmark(folder, entries, layouts.read_split, class_count, templates, values)


def _wordnet(
    folder: str, images: str, class_count: int, templates: str, values: Values, **rest: Any
) -> Benchmark:
    entries = {f"{images}/": f"{class_count} folders such as n01498041", **_CLASSNAMES}
    reader = layouts.read_wordnet_folders
    return Benchmark(folder, entries, reader, class_count, templates, values, **rest)


_CLASSNAMES = {layouts.CLASSNAMES: 'CoOp\'s lines of "<WordNet id> <name>"'}

# fmt: off
_CROSS_DATASET = {
    "aircraft": Benchmark(
        "fgvc_aircraft",
        {"images/": "the images", "variants.txt": "the classes",
         "images_variant_test.txt": "the test split"},
        layouts.read_aircraft, 100, "a photo of a {}, a type of aircraft.",
        {**_values(2, 2, 3), **_AUGMIX}),
    "caltech101": _split("caltech-101", "101_ObjectCategories/", "Caltech101", 100,
                         SEVEN, _values(5, 5, 5)),
    "cars": _split("stanford_cars", "./", "StanfordCars", 196,
                   SEVEN, _values(1, 7, 3, "cars")),
    "dtd": _split("dtd", "images/", "DescribableTextures", 47,
                  "{} texture.", _values(2, 3, 3, "dtd")),
    "eurosat": _split("eurosat", "2750/", "EuroSAT", 10,
                      "a centered satellite photo of {}.", _values(4, 8, 3)),
    "flowers102": _split("oxford_flowers", "jpg/", "OxfordFlowers", 102,
                         "a photo of a {}, a type of flower.", _values(1, 5, 5, "flowers102")),
    "food101": _split("food-101", "images/", "Food101", 101,
                      "a photo of {}, a type of food.", _values(1, 1, 5)),
    "pets": _split("oxford_pets", "images/", "OxfordPets", 37,
                   "a photo of a {}, a type of pet.", _values(2, 7, 1, "pets")),
    "sun397": _split("sun397", "SUN397/", "SUN397", 397,
                     SEVEN, _values(2, 3, 3)),
    "ucf101": _split("ucf101", "UCF-101-midframes/", "UCF101", 101,
                     "a photo of a person doing {}.", _values(3, 8, 1)),
}
_OOD = {
    "imagenet": _wordnet("imagenet", "images/val", 1000, SEVEN, _values(2, 5, 3, "imagenet")),
    "imagenet-v2": Benchmark(
        "imagenetv2",
        {"imagenetv2-matched-frequency-format-val/": "folders 0 to 999", **_CLASSNAMES},
        layouts.read_numbered_folders, 1000, SEVEN, _shifted_values(1, 8, 10), views=64),
    "imagenet-sketch": _wordnet("imagenet-sketch", "images", 1000,
                                EIGHTY, _shifted_values(2.363, 7.45, 5), views=64),
    "imagenet-a": _wordnet("imagenet-adversarial", "imagenet-a", 200,
                           SEVEN, _shifted_values(2, 5, 3), views=64),
    "imagenet-r": _wordnet("imagenet-rendition", "imagenet-r", 200,
                           EIGHTY, _shifted_values(1, 8, 5), views=64),
}
# fmt: on

_CORRUPTED = {
    family: [f"{family}/{corruption}" for corruption in CORRUPTIONS]
    for family in ("cifar10-c", "cifar100-c", "imagenet-c")
}
SUITES = {
    "cross-dataset": list(_CROSS_DATASET),
    "ood": list(_OOD),
    "corruptions": [name for family in _CORRUPTED.values() for name in family],
    **_CORRUPTED,
}
BENCHMARKS = [*SUITES["cross-dataset"], *SUITES["ood"], *SUITES["corruptions"]]


def find_benchmark(name: str, severity: int = 5) -> Benchmark:
    """A data set by its name in BENCHMARKS. `severity` is that of the corrupted ones."""
    benchmark = _by_name(name, severity)
    if temperature := ADAPT_TEMPERATURES.get(name.partition("/")[0]):
        return replace(benchmark, values=benchmark.values | {"adapt": {"temperature": temperature}})
    return benchmark


def _by_name(name: str, severity: int) -> Benchmark:
    family, _, corruption = name.partition("/")
    if not corruption:
        return (_CROSS_DATASET | _OOD)[name]
    if severity not in layouts.SEVERITIES:
        raise ValueError(f"severity must be from 1 to 5, not {severity!r}")
    if family == "imagenet-c":
        source = f"https://zenodo.org/record/2235448, and classnames.txt from {COOP}"
        return _wordnet(family, f"{corruption}/{severity}", 1000, SEVEN, {}, source=source)
    names, record = (CIFAR10, 2535967) if family == "cifar10-c" else (CIFAR100, 3555552)
    return Benchmark(
        f"CIFAR-{len(names)}-C",
        {f"{corruption}.npy": "50,000 × 32 × 32 × 3 bytes", "labels.npy": "50,000 labels"},
        partial(layouts.read_corruption, names=names, severity=severity),
        len(names),
        source=f"https://zenodo.org/record/{record}",
    )
