"""The guard by itself, and that no code writes a file past it."""

import ast
import re
from pathlib import Path

import pytest

import fastta
from fastta.io.outputs import Output, claim_output
from fastta.io.outputs.seals import BLANK_SEAL, sealed, unless_sealed

PACKAGE = Path(fastta.__file__).parent
OURS = sealed(f"a table\n{BLANK_SEAL}\n".encode())

# Whatever these are called on, they make or change a file.
WRITERS = re.compile(
    r"write_text|write_bytes|touch|truncate|rename|renames|link|symlink|(hard|sym)link_to|"
    r"copy2|copyfile|copytree|move|save_file|savez(_compressed)?|savetxt|tofile|to_csv|imwrite|"
    r"mkstemp|NamedTemporaryFile|FileIO|save_model|ZipFile"
)
WRITERS_BY_MODULE = {"os.replace", "os.open", "shutil.copy", "torch.save", "np.save", "onnx.save"}


def writes_in(source):
    """The calls that write to a path. Saving a picture into a BytesIO is none."""
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        whole = ast.unparse(call.func)
        name, keywords = whole.rpartition(".")[2], {k.arg: k.value for k in call.keywords}
        texts = [a.value for a in (*call.args, *keywords.values()) if isinstance(a, ast.Constant)]
        opens = name == "open" and any(re.fullmatch(r"[rbt]*[wax+][bt+]*", str(t)) for t in texts)
        # A library's own way to save must name its format, as it has to for a buffer.
        has_format = len(call.args) > 1 or "format" in keywords
        is_ours = whole.endswith(("classifier.save", "labelled.save", "safetensors.torch.save"))
        saves = name in ("save", "savefig") and call.args and not (has_format or is_ours)
        moves = name == "replace" and "." in whole and len(call.args) == 1 and not keywords
        reads_zip = name == "ZipFile" and len(call.args) == 1
        listed = whole in WRITERS_BY_MODULE or (WRITERS.fullmatch(name) and not reads_zip)
        if (opens or saves or moves or listed) and "os.devnull" not in ast.unparse(call):
            yield f"line {call.lineno}: {whole}"


def test_no_code_writes_a_file_past_the_guard():
    files = [f for f in PACKAGE.rglob("*.py") if f.parent != PACKAGE / "io" / "outputs"]
    assert len(files) > 100
    found = {str(f): list(writes_in(f.read_text("utf-8"))) for f in files}
    assert {name: writes for name, writes in found.items() if writes} == {}


@pytest.mark.parametrize(
    "code",
    [
        "open(name, 'w')",
        "path.open(mode='ab')",
        "path.open('rb+')",
        "path.write_text(text)",
        "draft.replace(path)",
        "os.replace(draft, path)",
        "figure.savefig(path)",
        "image.save(path)",
        "torch.save(state, path)",
        "safetensors.torch.save_file(tensors, path)",
        "shutil.copyfile(a, b)",
    ],
)
def test_the_search_finds_each_way_to_write(code):
    assert list(writes_in(code))


@pytest.mark.parametrize("earlier", [None, b"", OURS])
def test_what_holds_nothing_of_the_users_is_replaced(tmp_path, earlier):
    path = tmp_path / "table.md"
    if earlier is not None:
        path.write_bytes(earlier)
    with claim_output(path, unless_sealed) as output:
        output.write(b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]


def test_an_edit_made_during_the_work_stays_and_so_does_the_work(tmp_path):
    path = tmp_path / "table.md"
    path.write_bytes(OURS)
    with claim_output(path, unless_sealed) as output:
        path.write_bytes(OURS + b"my remark")
        with pytest.raises(FileExistsError, match=r"has been changed.*table-2\.md"):
            output.write(b"new")
    assert path.read_bytes() == OURS + b"my remark"
    assert (tmp_path / "table-2.md").read_bytes() == b"new"


def test_adding_to_an_edited_file_does_not_make_it_ours(tmp_path):
    output = Output(tmp_path / "rows", unless_sealed)
    output.write(b"ours\n")
    output.path.write_bytes(b"ours\ntheirs\n")
    output.append(b"more\n")
    with pytest.raises(FileExistsError):
        output.write(b"sorted")
    assert output.path.read_bytes() == b"ours\ntheirs\nmore\n"


def test_a_link_to_a_users_file_is_guarded_too(tmp_path):
    (tmp_path / "mine").write_bytes(b"mine")
    (tmp_path / "link").symlink_to("mine")
    with pytest.raises(FileExistsError), claim_output(tmp_path / "link", unless_sealed):
        pass


def test_a_drive_that_keeps_no_permissions_can_be_written_twice(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("os.chmod", refuse)
    output = Output(tmp_path / "out", lambda path: None)
    output.write(b"1")
    output.write(b"2")
    assert output.path.read_bytes() == b"2"
