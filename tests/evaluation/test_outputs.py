"""The tables, the files and the report."""

import base64
import csv
import io
import json
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from PIL import Image

import fastta
from fastta.cli import main
from fastta.demo import CLASSES, MODEL
from fastta.evaluation import report

AWKWARD = '<script>"x" & $\\y$ [bold]{{7*7}} 猫'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def having(self, kind):
        return [found for _, found in self.tags if kind in found.get("class", "").split()]


def test_the_saved_command_repeats_the_run(archive, tmp_path, capsys):
    files = [tmp_path / name for name in ("a b.json", "a.csv", "a.md")]
    outputs = [word for file in files for word in ("--output", str(file))]
    assert main(["eval", str(archive), "--methods", "zero-shot,tda", *outputs]) == 0
    saved = json.loads(files[0].read_text())
    tda = saved["rows"][1]
    assert saved["settings"]["versions"]["fastta"] == fastta.__version__
    assert (tda["options"]["alpha"], tda["orders"], len(saved["runs"])) == (2, 3, 6)

    shown = f"{tda['top1']:.2f} ± {tda['top1_std']:.2f}"
    assert shown in capsys.readouterr().out
    assert f"| tda | {shown} | {tda['gain']:+.2f} |" in files[2].read_text(encoding="utf-8")
    with files[1].open(encoding="utf-8", newline="") as file:
        row = list(csv.DictReader(file))[1]
    assert (float(row["top1"]), json.loads(row["options"])) == (tda["top1"], tda["options"])
    assert json.loads(row["settings"])["command"] == saved["settings"]["command"]

    assert main(shlex.split(saved["settings"]["command"])[1:]) == 0
    assert json.loads(files[0].read_text())["rows"][1]["ece"] == tda["ece"]


def test_names_stay_text_in_csv_and_in_the_terminal(arrays, tmp_path):
    results = fastta.evaluate(arrays, {"=[bold]1+1": fastta.TdaCache}, seeds=1)
    results.save(tmp_path / "out.csv")
    assert ",'=[bold]1+1," in (tmp_path / "out.csv").read_text()
    assert "=[bold]1+1" in str(results)


def test_names_stay_text_in_the_report(arrays, tmp_path):
    arrays["classes"] = [f"{AWKWARD}{number}" for number in range(6)]
    fastta.evaluate(arrays, {AWKWARD: fastta.TdaCache}, seeds=1).save(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert {AWKWARD, *arrays["classes"]} <= set(page.texts)
    assert "script" not in {tag for tag, _ in page.tags}


def test_names_stay_text_in_latex(arrays, tmp_path):
    name = "[a]_b & 5% #1 $x^2$ \\input{x} ~|<\n\n--é"
    fastta.evaluate(arrays, {name: fastta.TdaCache}, seeds=1).save(tmp_path / "out.tex")
    lines = (tmp_path / "out.tex").read_text(encoding="utf-8").splitlines()
    row = lines[lines.index(r"\midrule") + 1]
    assert row.startswith(
        r"{[}a{]}\_b \& 5\% \#1 \$x{\textasciicircum}2\$ {\textbackslash}input\{x\} "
        r"{\textasciitilde}{\textbar}\ensuremath{<} -{}-\'e & "
    )
    assert all(line.startswith("%") for line in lines if "\\input{x}" in line or "--é" in line)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_awkward_names_and_many_tables(arrays, tmp_path):
    methods = {AWKWARD.removesuffix("猫"): fastta.TdaCache, "*α": fastta.TdaCache, "stata": "stata"}
    streams = [f"first:{count}" for count in range(1, 31)]
    results = fastta.evaluate([arrays, arrays], methods, seeds=1, streams=streams[:1])
    results.rows += [row | {"stream": stream} for stream in streams[1:] for row in results.rows]
    results.compare("stata", "*α")
    results.save(tmp_path / "tables.tex")
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{tables}"
    (tmp_path / "paper.tex").write_text(paper + r"\end{document}")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]


def test_latex_is_replaced_on_a_rerun_unless_it_was_edited(archive, tmp_path, capsys):
    path = tmp_path / "table.tex"
    command = ["eval", str(archive), "--methods", "zero-shot", "--output", str(path)]
    assert main(command) == main(command) == 0
    edited = path.read_text(encoding="utf-8").replace("zero-shot", "CLIP")
    path.write_text(edited, encoding="utf-8")
    assert main(command) == 1
    assert "has been changed" in capsys.readouterr().err
    assert path.read_text(encoding="utf-8") == edited


def test_the_report_needs_no_other_file_and_marks_wrong_entries(photos, tmp_path):
    misfiled = next((photos / CLASSES[0]).iterdir())
    misfiled = misfiled.rename(photos / CLASSES[1] / "it's &amp; {{x}}.png")
    results = fastta.evaluate(photos, "zero-shot,rose", model=MODEL, seeds=1)
    results.save(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")

    links = [found[key] for _, found in page.tags for key in ("src", "href") if key in found]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert sum(link.startswith("data:image/svg") for link in links) == 3
    thumbnails = [link.partition(",")[2] for link in links if link.startswith("data:image/jpeg")]
    entries, wrong = page.having("entry"), page.having("wrong")
    assert len(thumbnails) == len(entries) > 12
    assert Image.open(io.BytesIO(base64.b64decode(thumbnails[0]))).size == (64, 64)
    assert 100 * (1 - len(wrong) / len(entries)) == pytest.approx(results.rows[1]["purity"])
    assert f"{misfiled} ({CLASSES[1]})" in [entry["title"] for entry in wrong]


def test_a_large_cache_is_cut_to_its_worst_classes(arrays, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_ENTRIES", 10)
    fastta.evaluate(arrays, "rose", seeds=1).save(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert len(page.having("entry")) == 10
    assert any("4 classes not shown" in text for text in page.texts)
