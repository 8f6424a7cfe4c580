"""ExifTool reads our sidecars, and what it wrote outlasts ours."""

import json
import shutil
import subprocess

import pytest
from PIL import Image

from fastta.io.xmp import Change, write_sidecars

pytestmark = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")


def exiftool(*arguments):
    done = subprocess.run(["exiftool", "-q", *arguments], capture_output=True, check=True)
    assert not done.stderr
    return done.stdout


def fields_of(file):
    (fields,) = json.loads(exiftool("-json", "-struct", "-G1", "-XMP:all", "-Warning", file))
    return fields


def test_it_reads_any_tag_as_the_text_that_it_is(write, sidecar):
    tags = ["dog", "a<b> & c", "]]>", "&amp;", "=1+1", "crane, the bird", '"q" it\'s', "犬 🐕"]
    write(*tags)
    fields = fields_of(sidecar)
    assert fields["XMP-dc:Subject"] == fields["XMP-lr:HierarchicalSubject"] == tags
    assert exiftool("-validate", "-s3", sidecar).strip() == b"OK"


@pytest.mark.parametrize("style", [[], ["-api", "Compact=Shorthand"]])
def test_its_sidecar_outlasts_ours_whole(write, sidecar, style):
    face = "{RegionList=[{Name=Åsa,Type=Face,Area={X=0.5,Y=0.4,W=0.1,H=0.2,Unit=normalized}}]}"
    exiftool(
        *style,
        *("-Subject=dog", "-Subject=Åsa", "-HierarchicalSubject=People|Åsa", "-Rating=4"),
        *("-Title=A day", "-Title-de=Ein Tag", "-Description=two\nlines <&>", "-Creator=Me"),
        *("-GPSLatitude=59.3", f"-RegionInfo={face}", "-XMP-crs:Exposure2012=0.35"),
        *("-o", sidecar),
    )
    before = fields_of(sidecar)
    assert len(before) > 10
    write("dog", "beach")
    assert fields_of(sidecar) == before | {
        "XMP-dc:Subject": ["dog", "Åsa", "beach"],
        "XMP-lr:HierarchicalSubject": ["People|Åsa", "beach"],
        "XMP-fastta:AddedByTag": ["beach"],
    }
    write()
    assert fields_of(sidecar) == before


def test_ours_are_still_known_after_it_has_rewritten_the_sidecar(write, sidecar):
    write("dog", "beach")
    exiftool("-Subject+=mine", "-Rating=5", "-overwrite_original", sidecar)
    write("beach")
    assert fields_of(sidecar)["XMP-dc:Subject"] == ["beach", "mine"]


def test_a_keyword_that_the_user_removed_is_not_put_back(write, sidecar):
    write("dog", "beach")
    exiftool("-Subject-=dog", "-HierarchicalSubject-=dog", "-overwrite_original", sidecar)
    assert "1 keyword that you removed" in write("dog", "beach").summary
    assert fields_of(sidecar)["XMP-dc:Subject"] == ["beach"]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        *((f"b.{kind}", ["-XMP:Subject=café"]) for kind in ("jpg", "png", "webp", "tif")),
        ("b.jpg", ["-IPTC:Keywords=café"]),
        ("b.jpg", ["-IPTC:CodedCharacterSet=UTF8", "-IPTC:Keywords=café"]),
    ],
)
def test_a_new_sidecar_hides_nothing_that_is_in_the_photo(tmp_path, name, written):
    photo = tmp_path / name
    Image.new("RGB", (8, 8)).save(photo)
    exiftool(*written, "-XMP:Rating=4", "-overwrite_original", photo)
    write_sidecars("tag", [Change(photo, ["dog"], ())])
    fields = fields_of(f"{photo}.xmp")
    assert fields["XMP-dc:Subject"] == fields["XMP-lr:HierarchicalSubject"] == ["café", "dog"]
    assert fields["XMP-xmp:Rating"] == 4


def test_nor_does_the_first_keyword_in_a_sidecar(write, photo, sidecar):
    exiftool("-XMP:Subject=mine", "-overwrite_original", photo)
    exiftool("-Rating=4", "-o", sidecar)
    write("dog")
    assert fields_of(sidecar)["XMP-lr:HierarchicalSubject"] == ["mine", "dog"]
