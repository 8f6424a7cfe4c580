"""Whatever happens to a folder over many runs, every answer ends on the photo that it was for."""

import csv
import io
import os
import random
from pathlib import Path

import pytest

from fastta.io.labels import Answer, open_labels, read_labels
from fastta.io.outputs import Output
from tests.io.labels.conftest import CLASSES, by_content, photos_in

LABELS = ["cat", "dog", "=1+1", None]
PHOTOS = 8


class Killed(BaseException):
    pass


class Spreadsheet:
    """Holds the file as it was when opened, and saves all of it in its own way."""

    def __init__(self, file, rng):
        text = file.read_text(encoding="utf-8-sig")
        separator = ";" if ";" in text else ","
        self.header, *rows = csv.reader(io.StringIO(text), delimiter=separator)
        self.rows, self.rng = rows, rng
        self.edits = {}  # since its last save: by content, the new label or "deleted"

    def save(self, file):
        self.rng.shuffle(self.rows)
        with file.open("w", encoding="utf-8-sig", newline="") as stream:
            csv.writer(stream, delimiter=self.rng.choice(",;")).writerows([self.header, *self.rows])


class World:
    """`truth` is what the user last said of each photo, by its content."""

    def __init__(self, seed, monkeypatch):
        self.rng, self.folder = random.Random(seed), Path("pics").absolute()
        (self.folder / "sub").mkdir(parents=True)
        for number in range(PHOTOS):
            (self.folder / f"{number}.jpg").write_text(f"photo {number}")
        self.truth, self.undoes = {}, []
        self.sheet = self.writes_left = None
        self.contents_by_hash = {}
        for name in ("write", "append"):
            monkeypatch.setattr(Output, name, self.mortal(getattr(Output, name)))
        self.restart()

    @property
    def labels_file(self):
        return self.folder / "fastta-labels.csv"

    def mortal(self, write):
        def write_or_die(output, content, **options):
            if self.writes_left == 0:
                if write.__name__ == "append":  # unlike a write, it can be cut off
                    write(output, content[: self.rng.randrange(len(content))])
                raise Killed
            self.writes_left = self.writes_left and self.writes_left - 1
            write(output, content, **options)

        return write_or_die

    def dies_in(self, action):
        """Now and then, at any of the action's writes."""
        self.writes_left = self.rng.choice([0, 1, None, None, None, None])
        try:
            action()
        except Killed:
            return True
        finally:
            self.writes_left = None
        return False

    def restart(self):
        def start():
            inputs, photos = [os.path.relpath(self.folder)], photos_in(self.folder)
            self.contents = [photos.content(index).decode() for index in range(PHOTOS)]
            self.contents_by_hash = {photos.hash(i): c for i, c in enumerate(self.contents)}
            with open_labels(None, inputs, photos, CLASSES) as self.file:
                pass

        os.chdir(self.rng.choice([self.folder, self.folder.parent, self.folder / "sub"]))
        while self.dies_in(start):
            pass

    def believed(self):
        return {self.contents[i]: answer.label for i, answer in self.file.labels.answers.items()}

    def give(self, content, label):
        answer = None if label == "deleted" else Answer(label)
        wanted = {c: a for c, a in (self.truth | {content: label}).items() if a != "deleted"}
        if self.dies_in(lambda: self.file.answer({self.contents.index(content): answer})):
            self.restart()
            assert self.believed() in (self.truth, wanted)  # it was never confirmed
            wanted = self.believed()
        self.truth = wanted

    def answer(self):
        content = self.rng.choice(self.contents)
        self.undoes.append((content, self.truth.get(content, "deleted")))
        self.give(content, self.rng.choice(LABELS))

    def undo(self):
        if self.undoes:
            self.give(*self.undoes.pop())

    def renumber(self):
        """Also while fastta runs."""
        files = sorted(self.folder.rglob("*.jpg"))
        contents = [file.read_text() for file in files]
        for file in files:
            file.unlink()
        for number, content in zip(self.rng.sample(range(10), PHOTOS), contents, strict=True):
            (self.folder / self.rng.choice(["", "sub"]) / f"{number}.jpg").write_text(content)

    def move(self):
        self.folder = self.folder.rename(self.folder.with_name(f"pics{self.rng.random()}"))
        self.restart()

    def open_spreadsheet(self):
        if self.labels_file.exists():
            self.sheet = Spreadsheet(self.labels_file, self.rng)

    def edit_spreadsheet(self):
        if not self.sheet or not self.sheet.rows:
            return
        row = self.rng.choice(self.sheet.rows)
        content = self.contents_by_hash[row[3].split("-")[1]]
        if content in self.sheet.edits:  # typing the old label again would be no edit
            return
        cells = {"cat": "cat", "dog": "dog", None: "(no class)", "deleted": ""}
        label = self.rng.choice([label for label, cell in cells.items() if cell != row[1]])
        self.sheet.edits[content], row[1] = label, cells[label]
        if label == "deleted":
            self.sheet.rows.remove(row)

    def save_spreadsheet(self):
        """While fastta runs, or between two runs."""
        if not self.sheet:
            return
        self.sheet.save(self.labels_file)
        edited, self.sheet.edits = self.truth | self.sheet.edits, {}
        self.truth = {content: label for content, label in edited.items() if label != "deleted"}
        self.check_a_reader()
        if self.rng.random() < 0.5 or self.dies_in(self.file.refresh):
            self.restart()

    def check_a_reader(self):
        labels = read_labels([], photos_in(self.folder), CLASSES, [self.folder])
        assert (by_content(labels), labels.to_confirm) == (self.truth, {})


@pytest.mark.filterwarnings("ignore:.*was saved from an older copy")
@pytest.mark.parametrize("seed", range(20))
def test_every_answer_ends_on_the_right_photo(seed, monkeypatch):
    world = World(seed, monkeypatch)
    events = {
        world.answer: 6,
        world.undo: 2,
        world.renumber: 2,
        world.move: 1,
        world.restart: 1,
        world.open_spreadsheet: 1,
        world.edit_spreadsheet: 2,
        world.save_spreadsheet: 2,
    }
    for event in world.rng.choices(list(events), list(events.values()), k=60):
        event()
        assert world.believed() == world.truth, event.__name__
    world.check_a_reader()


@pytest.mark.filterwarnings("ignore:.*whose content has changed")
@pytest.mark.parametrize("seed", range(4))
def test_answers_follow_photos_from_folder_to_folder(seed):
    rng, truth = random.Random(seed), {}
    folders = ["a", "a/inner", "b", "c"]
    for folder in folders:
        Path(folder).mkdir()
        Path(folder, "stays.jpg").write_text(folder)
    places = {f"photo {number}": Path(f"a/{number}.jpg") for number in range(3)}
    for content, place in places.items():
        place.write_text(content)
    for _ in range(40):
        content, folder = rng.choice(list(places)), rng.choice(folders)
        if not (target := Path(folder, f"{rng.randrange(3)}.jpg")).exists():
            places[content] = places[content].rename(target)
        photos = photos_in(folder)
        here = {photos.content(index).decode(): index for index in range(len(photos))}
        expected = {photo: label for photo, label in truth.items() if photo in here}
        assert by_content(read_labels([], photos, CLASSES, [folder])) == expected
        if content in here and rng.random() < 0.7:
            truth[content] = rng.choice(LABELS)
            with open_labels(None, [folder], photos, CLASSES) as file:
                file.answer({here[content]: Answer(truth[content])})
