"""Users' own files, through the whole command."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fastta.demo import CLASSES
from tests.cli.classify.conftest import draw_folders


def test_a_list_with_ids_gives_the_same_rows_and_names_the_folders_of_examples(classify):
    draw_folders(Path("examples"), CLASSES[:2], each=1)
    plain = classify("photos", "--examples", "examples")
    Path("ids.txt").write_text("".join(f"{id_} {name}\n" for id_, name in enumerate(CLASSES)))
    Path("examples", CLASSES[0]).rename("examples/0")
    Path("examples", CLASSES[1]).rename(f"examples/001.{CLASSES[1]}")
    with_ids = classify("photos", "--examples", "examples", "--classes", "ids.txt")
    assert "Taught 2 examples of 2 classes" in with_ids.err
    assert with_ids.out == plain.out


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("flag", ["--examples", "--calibrate"])
def test_a_pipe_among_the_examples_is_named_and_not_waited_for(classify, flag):
    draw_folders(Path("examples"), CLASSES[:2], each=1)
    os.mkfifo(f"examples/{CLASSES[0]}/x.jpg")
    assert "x.jpg: a pipe, not an image file" in classify("photos", flag, "examples").err


@pytest.mark.parametrize(
    ("command", "cause"),
    [("label . --classes long.txt", "past the limit"), ("eval dtd=a.npz", "claims 99 items")],
)
def test_a_file_past_a_limit_is_refused_before_torch_is_imported(tmp_path, command, cause):
    (tmp_path / "long.txt").write_text("cat\n" + "x" * 200_000)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as file, file.open("image.npy", "w") as array:
        header = {"descr": "<f4", "fortran_order": False, "shape": (99,)}
        np.lib.format.write_array_header_1_0(array, header)
    script = "import os, sys, fastta.cli as cli; os.chdir(sys.argv[1]); cli.main(sys.argv[2:])"
    arguments = [f"{script}; sys.exit('torch' in sys.modules)", tmp_path, *command.split()]
    result = subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True)
    assert (result.returncode, cause in result.stderr) == (0, True)
