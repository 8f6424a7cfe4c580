"""The file format: whole or refused, and never half written."""

import errno
import os

import pytest
import safetensors.torch
import torch

import fastta
from fastta.io.records import write_record
from fastta.state import records
from fastta.state.records import Record, read_record

RECORD = Record(
    "thing",
    {"names": ["café", "=1"], "value": 0.1},
    {
        "a": torch.arange(6.0).view(2, 3).T,
        "b": torch.tensor(3),
        "none": torch.ones(0, 2).bfloat16(),
    },
)


@pytest.fixture
def path(tmp_path):
    write_record(tmp_path / "état", RECORD)
    return tmp_path / "état"


def test_a_record_comes_back_whole(path):
    record = read_record(path)
    assert (record.kind, record.settings) == (RECORD.kind, RECORD.settings)
    torch.testing.assert_close(record.tensors, RECORD.tensors, rtol=0, atol=0)


def test_a_file_has_the_newest_version(path):
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata()["fastta_format"] == str(records.FORMAT_VERSION)


def test_any_changed_or_missing_byte_is_noticed(path):
    whole = path.read_bytes()
    for index in range(len(whole)):
        flipped = whole[:index] + bytes([whole[index] ^ 1]) + whole[index + 1 :]
        for damaged in (flipped, whole[:index]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|format version"):
                read_record(path)
            assert path.read_bytes() == damaged


def test_other_files_are_refused_with_the_reason(path, monkeypatch):
    with pytest.raises(ValueError, match="état: it holds 'thing', which is not a cache"):
        fastta.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(records, "FORMAT_VERSION", 99)
        write_record(path, RECORD)
    with pytest.raises(ValueError, match=r"format version 99.*upgrade fastta"):
        fastta.load(path)
    safetensors.torch.save_file({"a": torch.ones(1)}, path)
    with pytest.raises(ValueError, match="was not written by fastta"):
        fastta.load(path)
    torch.save({"a": torch.ones(1)}, path)
    with pytest.raises(ValueError, match="is not a fastta file"):
        fastta.load(path)
    with pytest.raises(FileNotFoundError, match="absent"):
        fastta.load(path.with_name("absent"))


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_no_other(path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        write_record(path, Record("other", {}, {}))
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="needs links and POSIX permissions")
def test_saving_keeps_a_link_and_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o600)
    write_record(link, Record("other", {}, {}))
    assert link.is_symlink()
    assert read_record(path).kind == "other"
    assert path.stat().st_mode & 0o777 == 0o600
