"""One writer at a time, also on a drive without file locks."""

import errno
import subprocess
import sys

import pytest

from fastta.io.outputs import locks
from fastta.io.outputs.locks import sole_writer

fcntl = pytest.importorskip("fcntl")

HOLDER = """
import fcntl, socket, sys
path, code, host = sys.argv[1], int(sys.argv[2]), sys.argv[3]
def refuse(*_):
    raise OSError(code, "no locks here")
if code:
    fcntl.flock = refuse
socket.gethostname = lambda: host
from fastta.io.outputs import locks
locks.LEASE_SECONDS = 1.0
with locks.sole_writer(path):
    print("held", flush=True)
    sys.stdin.read()
"""


def without_locks(monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_a_drive_without_locks_keeps_writers_apart_and_stays_clean(tmp_path, monkeypatch, code):
    without_locks(monkeypatch, code)
    for _ in range(2):
        with sole_writer(tmp_path / "a.csv"), sole_writer(tmp_path / "b.csv"):
            second = sole_writer(tmp_path / "a.csv")
            with pytest.raises(ValueError, match="another fastta command is writing"):
                second.__enter__()
        assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "host"), [(0, "here"), (errno.ENOLCK, "here"), (errno.ENOLCK, "elsewhere")]
)
def test_a_command_holds_its_file_until_it_is_killed(tmp_path, monkeypatch, code, host):
    monkeypatch.setattr("socket.gethostname", lambda: "here")
    if code:
        without_locks(monkeypatch, code)
    command = [sys.executable, "-c", HOLDER, tmp_path / "a.csv", str(code), host]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"held"
        with pytest.raises(ValueError, match="another fastta"), sole_writer(tmp_path / "a.csv"):
            pass
        holder.kill()
    assert any(tmp_path.iterdir())
    with sole_writer(tmp_path / "a.csv"):
        pass
    assert not any(tmp_path.iterdir())


def test_another_failure_names_the_output(tmp_path, monkeypatch):
    without_locks(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match=r"a\.csv'"), sole_writer(tmp_path / "a.csv"):
        pass
