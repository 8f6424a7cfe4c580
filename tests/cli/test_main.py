"""What all subcommands share."""

import os
import subprocess
import sys

import pytest

from fastta.cli import SUBCOMMANDS, main
from fastta.cli.arguments import parse_setting


def test_help_loads_no_model_code():
    command = [sys.executable, "-X", "importtime", "-m", "fastta", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in result.stdout for name in SUBCOMMANDS)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "fastta.cli" in imported
    assert not imported & {"torch", "open_clip", "numpy", "PIL"}


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_each_subcommand_has_help(subcommand, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([subcommand, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: fastta {subcommand}")


@pytest.mark.parametrize("chosen", [None, "active"])
def test_a_long_job_lets_idle_threads_sleep_unless_told_otherwise(chosen):
    script = """
import os
from fastta.cli import classify, main
classify.run = lambda args: print(os.environ["OMP_WAIT_POLICY"])
main(["classify"])
"""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    environment |= {"OMP_WAIT_POLICY": chosen} if chosen else {}
    policy = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert policy.strip() == (chosen or "passive")


def test_a_closed_pipe_ends_the_command_quietly():
    script = """
import sys
from fastta.cli import classify, main
classify.run = lambda args: print("a row")
sys.exit(main(["classify"]))
"""
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([sys.executable, "-c", script], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("alpha=1, 2.5,1e-3", ("alpha", [1, 2.5, 0.001])),
        ("update-first = True", ("update_first", [True])),
        ("completion=none", ("completion", ["none"])),
        ("max_age=null", ("max_age", [None])),
        ("prompt=a photo, 1 of a", ("prompt", ["a photo, 1 of a"])),
    ],
)
def test_settings(text, expected):
    assert repr(parse_setting(text)) == repr(expected)
