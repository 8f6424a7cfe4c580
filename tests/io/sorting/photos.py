"""Files that stand for photos, and sorting them as `label` does."""

from fastta.jobs.destination import Destination


def photo(folder, content, name="a.jpg"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    return folder / name


def sort(root, labels, *, unsure=(), groups=None, **flags):
    rows = [
        {"path": str(path), "label": label, "error": None, "check": "yes" * (path in unsure)}
        for path, label in labels.items()
    ]
    classes = sorted(set(filter(None, labels.values())))
    return Destination(sort_into=str(root), **flags).sort(classes, rows, groups)


def contents(root):
    files = (path for path in root.rglob("[!.]*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}
