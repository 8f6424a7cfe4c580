"""Runs the examples in the README and under docs/.

A fenced block is run when the line before it is `<!-- tested -->`: Python as it is, and a shell
block as `fastta` commands, each of which must exit with 0. After `<!-- file: NAME -->` a block is
written to that file. A page's blocks run in order, in one namespace and one scratch folder, where

- every model's name stands for the demo's toy model;
- `photos/`, `my-photos/`, `examples/` and `typical/` hold pictures in `cat/`, `dog/` and `fox/`;
- `text_features` (10, 64), `features` (200, 64) and `labels` (200,) are defined.
"""

import re
import shlex
from pathlib import Path

import pytest
import torch

from fastta.cli import main
from fastta.demo import MODEL, draw_pictures
from fastta.encoders.location import DEFAULT_WEIGHTS, Location

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^<!-- (?:tested|file: (\S+)) -->\n+```(\w*)\n(.*?)^```", re.M | re.S)
MARK = re.compile(r"<!-- (?:tested|file: \S+) -->\n")
PAGES = {
    page.name: page.read_text(encoding="utf-8")
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(Location, "of", lambda *_: Location(MODEL, DEFAULT_WEIGHTS))
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for seed, folder in enumerate(["photos", "my-photos", "examples", "typical"]):
        for number, picture in enumerate(draw_pictures(6, seed=seed)[0]):
            path = tmp_path / folder / ["cat", "dog", "fox"][number % 3] / f"{number // 3 + 1}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path)


def example_features():
    generator = torch.Generator().manual_seed(0)
    text = torch.randn(10, 64, generator=generator)
    labels = torch.arange(200) % 10
    features = text[labels] + 3 * torch.randn(200, 64, generator=generator)
    return {"text_features": text, "features": features, "labels": labels}


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if MARK.search(text)])
def test_the_examples_of_a_page_run(page):
    examples = EXAMPLE.findall(PAGES[page])
    assert len(examples) == len(MARK.findall(PAGES[page])), "a mark has no block after it"
    namespace = {"__name__": "example", **example_features()}
    for file_name, language, code in examples:
        if file_name:
            Path(file_name).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page, "exec"), namespace)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    assert words[0] == "fastta", line
                    assert main(words[1:]) == 0, line
