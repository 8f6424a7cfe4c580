"""Runs the examples in the README and under docs/, and follows their links.

Every Python block is run, and so are the `fastta` commands of a shell block that follows
`<!-- tested -->` or is in the README and not marked `<!-- not run -->`. Other commands need data,
a server or much time, so only their arguments are checked.
A block after `<!-- file: NAME -->` is written to that file.

A page's blocks run in order, in one namespace and one scratch folder, where every model's name
stands for the demo's toy model. Each subfolder in `FOLDERS` holds `1.jpg` and `2.jpg`.
"""

import os
import re
import shlex
from pathlib import Path

import pytest

from fastta.cli import build_parser, main
from fastta.demo import MODEL, draw_pictures
from fastta.models.location import DEFAULT_WEIGHTS, Location

# scripts/test_release.sh sets this to the last release's docs.
ROOT = Path(os.environ.get("FASTTA_TEST_DOCS") or Path(__file__).resolve().parents[1])
BLOCK = re.compile(r"^(?:<!-- (tested|not run|file: \S+) -->\n+)?```(\w*)\n(.*?)^```", re.M | re.S)
PAGES = sorted(str(page.relative_to(ROOT)) for p in ("*.md", "docs/*.md") for page in ROOT.glob(p))

FOLDERS = {
    **dict.fromkeys(["photos", "my-photos", "examples", "typical", "mixed"], ("cat", "dog", "fox")),
    "known": ("shirt", "t-shirt", "longsleeve"),
}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(Location, "of", lambda *_: Location(MODEL, DEFAULT_WEIGHTS))
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for seed, (folder, classes) in enumerate(FOLDERS.items()):
        for number, picture in enumerate(draw_pictures(6, seed=seed)[0]):
            path = tmp_path / folder / classes[number % 3] / f"{number // 3 + 1}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def commands_in(code):
    """The arguments of each `fastta` command in a shell block."""
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if "fastta" in words:
            yield words[words.index("fastta") + 1 :]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text_of(page))])
def test_the_examples_of_a_page_run(page):
    namespace = {"__name__": "example"}
    for mark, language, code in BLOCK.findall(text_of(page)):
        if mark.startswith("file: "):
            Path(mark.removeprefix("file: ")).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page, "exec"), namespace)
        elif language == "sh":
            for arguments in commands_in(code):
                build_parser().parse_args(arguments)
                if mark == "tested" or (page == "README.md" and not mark):
                    assert main(arguments) == 0, arguments


@pytest.mark.parametrize("page", PAGES)
def test_the_links_and_scripts_of_a_page_exist(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = (ROOT / page).parent / target if target else ROOT / page
        assert linked.exists(), target
        assert not anchor or anchor in anchors_of(linked), f"{target}#{anchor}"
    for script in re.findall(r"\b(?:benchmarks|scripts)/\w+\.(?:py|sh)", text_of(page)):
        assert (ROOT / script).exists(), script


def test_the_source_names_only_pages_that_exist():
    sources = [path for name in ("fastta", "benchmarks") for path in ROOT.glob(f"{name}/**/*.py")]
    named = {page for path in sources for page in re.findall(r"docs/[\w-]+\.md", text_of(path))}
    assert named
    assert not {page for page in named if not (ROOT / page).exists()}
