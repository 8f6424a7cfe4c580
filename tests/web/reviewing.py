"""`fastta review` on a thread of the test's own process, where a test can hold its work back."""

import csv
import shutil
import threading
from concurrent.futures import Future
from unittest import mock

from fastta.cli import build_parser, review
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.web.review import launch

MARKUP = "<img src=x onerror=alert(1)>"
PICTURES, LABELS = draw_pictures(150, shifted=True)
NAMES = [f"{number:03} {MARKUP}.png" for number in range(len(PICTURES))]
TRUTH = {name: CLASSES[label] for name, label in zip(NAMES, LABELS, strict=True)}
PATIENCE = 180  # seconds, which only a failing test waits for


def draw_photos(root):
    """Fill `root`/photos. Their features will be kept in `root`/store."""
    (root / "photos").mkdir()
    for name, picture in zip(NAMES, PICTURES, strict=True):
        picture.save(root / "photos" / name, compress_level=0)
    return root


class Reviewing:
    """Reviews `folder`/photos, which a test may change before it calls `start`."""

    def __init__(self, folder, arguments):
        self.folder, self.photos = folder, folder / "photos"
        self.labels = folder / "answers" / "mine.csv"
        self.labels.parent.mkdir()
        self.arguments = [str(self.photos), *arguments, "--labels", str(self.labels)]
        self.review = self.address = self.error = self._thread = None

    @classmethod
    def of_toy_photos(cls, folder, originals):
        shutil.copytree(originals / "photos", folder / "photos")
        model = ["--model", MODEL, "--aux-model", "none", "--store", str(originals / "store")]
        return cls(folder, ["--classes", ",".join(CLASSES), *model])

    def start(self, *, browser=False):
        started, run_review = Future(), launch.run_review

        def noting_the_address(review, *arguments, **options):
            options["on_address"] = lambda address: started.set_result((review, address))
            run_review(review, *arguments, **options)

        def run():
            words = ["review", *self.arguments, *([] if browser else ["--no-browser"])]
            try:
                review.run(build_parser().parse_args(words))
            except Exception as error:
                self.error = error
                if not started.done():
                    started.set_exception(error)

        with mock.patch.object(launch, "run_review", noting_the_address):
            self._thread = threading.Thread(target=run, daemon=True)
            self._thread.start()
            self.review, self.address = started.result(PATIENCE)

    def wait_for_end(self):
        self._thread.join(PATIENCE)

    def stop(self):
        if self.review:
            self.review.close()
            self.wait_for_end()
            self.review = None

    def refit_held_back(self):
        """In this block answers are saved, but the model's labels don't follow them."""
        return self.review.labelled()

    def write_labels(self, labels):
        rows = "".join(f"{name},{label}\n" for name, label in labels.items())
        self.labels.write_text(f"path,label\n{rows}", encoding="utf-8")

    def rows(self):
        """The labels file's rows as they are now, by the photo's name."""
        if not self.labels.exists():
            return {}
        with self.labels.open(encoding="utf-8-sig", newline="") as file:
            return {r["path"].rpartition("/")[2]: r for r in csv.DictReader(file) if r["path"]}

    def answers(self):
        return {name: row["label"] for name, row in self.rows().items()}
