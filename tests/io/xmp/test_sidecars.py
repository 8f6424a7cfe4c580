"""A run changes only the keywords that it wrote itself."""

import os
from xml.etree import ElementTree

import pytest
from PIL import Image, PngImagePlugin

from fastta.io.xmp import Change, write_sidecars
from fastta.io.xmp.packet import Packet

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "own": "http://example.org/own/",
}


def xmp(body="", attributes=""):
    declared = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
    description = f'<rdf:Description rdf:about="" {attributes}>{body}</rdf:Description>'
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {declared}>{description}</rdf:RDF>'
        "</x:xmpmeta>"
    )


def listing(name, *texts, kind="Bag"):
    items = "".join(f"<rdf:li>{text}</rdf:li>" for text in texts)
    return f"<{name}><rdf:{kind}>{items}</rdf:{kind}></{name}>"


def keywords_in(sidecar, name="dc:subject"):
    items = ElementTree.parse(sidecar).findall(f"*/rdf:Description/{name}/*/rdf:li", NAMESPACES)
    return [item.text for item in items]


def test_a_rerun_follows_the_tags(write, sidecar):
    write("dog", "beach")
    assert keywords_in(sidecar) == keywords_in(sidecar, "lr:hierarchicalSubject")
    assert keywords_in(sidecar) == ["dog", "beach"]
    write("beach")
    assert keywords_in(sidecar) == keywords_in(sidecar, "lr:hierarchicalSubject") == ["beach"]
    write()
    assert "beach" not in sidecar.read_text()


def test_nothing_is_written_without_a_need(write, sidecar):
    assert write().changed == 0
    assert not sidecar.exists()
    write("dog")
    file = sidecar.stat().st_ino
    assert write("dog").unchanged == 1
    assert sidecar.stat().st_ino == file


@pytest.mark.parametrize("theirs", ["dog", "Dog"])
def test_a_keyword_that_the_user_had_stays_theirs(write, sidecar, theirs):
    sidecar.write_text(xmp(listing("dc:subject", theirs)))
    write("dog", "beach")
    assert keywords_in(sidecar) == keywords_in(sidecar, "lr:hierarchicalSubject")
    assert keywords_in(sidecar) == [theirs, "beach"]
    write()
    assert keywords_in(sidecar) == keywords_in(sidecar, "lr:hierarchicalSubject") == [theirs]


@pytest.mark.parametrize("job", ["tag", "label"])
def test_a_run_with_other_names_removes_nothing(write, sidecar, job):
    write("dog", job=job)
    write("snow", among=["rain"], job=job)
    assert keywords_in(sidecar) == ["dog", "snow"]


@pytest.mark.parametrize(("first", "second"), [("tag", "label"), ("label", "tag")])
@pytest.mark.parametrize("first_leaves_first", [True, False])
def test_a_keyword_stays_while_either_job_gives_it(
    write, sidecar, first, second, first_leaves_first
):
    write("dog", job=first)
    write(job=second)
    assert keywords_in(sidecar) == ["dog"]
    write("Dog", job=second)
    write(job=first if first_leaves_first else second)
    assert keywords_in(sidecar) == ["dog"]
    write(job=second if first_leaves_first else first)
    assert keywords_in(sidecar) == []


def test_keywords_join_the_hierarchy_that_is_in_use(write, sidecar):
    sidecar.write_text(xmp(listing("digiKam:TagsList", "Pets/dog", kind="Seq")))
    write("dog", "beach")
    assert keywords_in(sidecar, "digiKam:TagsList") == ["Pets/dog", "beach"]
    assert "hierarchicalSubject" not in sidecar.read_text()
    write()
    assert keywords_in(sidecar, "digiKam:TagsList") == ["Pets/dog"]


def test_a_keyword_that_the_user_has_filed_under_another_stays(write, sidecar):
    write("dog")
    plain, rest = sidecar.read_text().split("<lr:hierarchicalSubject")
    sidecar.write_text(f"{plain}<lr:hierarchicalSubject{rest.replace('>dog<', '>Pets|dog<', 1)}")
    write()
    assert keywords_in(sidecar) == ["dog"]
    assert keywords_in(sidecar, "lr:hierarchicalSubject") == ["Pets|dog"]


@pytest.mark.parametrize(
    "content",
    [
        xmp(attributes='dc:subject="mine"').encode(),
        xmp("<dc:subject>mine</dc:subject>").encode(),
        xmp(listing("dc:subject", "mine", kind="Seq")).encode(),
        xmp(f"</rdf:Description><rdf:Description>{listing('dc:subject', 'mine')}").encode(),
        xmp(listing("dc:subject", "mine")).replace("dc:", "d:").replace(":dc", ":d").encode(),
        xmp(listing("dc:subject", "mine")).encode("utf-8-sig"),
        xmp(listing("dc:subject", "mine")).encode("utf-16"),
    ],
    ids=["attribute", "plain", "sequence", "second part", "other prefix", "BOM", "UTF-16"],
)
def test_each_way_to_write_a_keyword_is_understood(write, sidecar, content):
    sidecar.write_bytes(content)
    write("dog", "mine")
    assert keywords_in(sidecar) == ["mine", "dog"]
    write(among=["dog", "mine"])
    assert keywords_in(sidecar) == ["mine"]


def test_all_else_in_a_sidecar_stays(write, sidecar):
    region = (
        f"<own:face><rdf:Description>{listing('dc:subject', 'dog')}</rdf:Description></own:face>"
    )
    body = (
        f"<!-- mine --><own:note> two\n  lines &amp; é </own:note><own:blank> </own:blank>{region}"
    )
    original = xmp(body, 'own:steps="a&#10;b"')
    sidecar.write_text(original, encoding="utf-8")
    write("dog")
    assert keywords_in(sidecar) == ["dog"]
    write()
    after = sidecar.read_text(encoding="utf-8")
    plain = {"with_comments": True, "strip_text": True}
    assert ElementTree.canonicalize(after, **plain) == ElementTree.canonicalize(original, **plain)
    assert "> two\n  lines &amp; é <" in after
    assert "<own:blank> </own:blank>" in after


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (xmp(listing("dc:subject", "mine"))[:-20].encode(), "it is damaged"),
        (b"\0" * 100, "it is damaged"),
        (xmp(listing("dc:subject", "café")).encode("latin-1"), "it is damaged"),
        (b"<notes>mine</notes>", "another kind"),
    ],
)
def test_a_damaged_sidecar_is_left_alone_and_the_others_are_written(photo, sidecar, content, why):
    sidecar.write_bytes(content)
    other = photo.with_name("b.jpg")
    other.write_bytes(photo.read_bytes())
    written = write_sidecars("tag", [Change(each, ["dog"], ()) for each in (photo, other)])
    assert sidecar.read_bytes() == content
    assert (written.changed, len(written.failed)) == (1, 1)
    assert f"{sidecar}: " in written.summary
    assert why in written.summary


def test_a_read_only_sidecar_is_left_alone(write, sidecar, monkeypatch):
    sidecar.write_text(xmp())
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write to any file
    assert "read-only" in write("dog").failed[0]
    assert sidecar.read_text() == xmp()


def test_nothing_is_written_into_a_library_of_apple_photos(photo):
    originals = photo.parent / "Pictures.photoslibrary" / "originals"
    originals.mkdir(parents=True)
    written = write_sidecars("tag", [Change(photo.rename(originals / "a.jpg"), ["dog"], ())])
    assert "only Apple Photos" in written.summary
    assert len(list(originals.iterdir())) == 1


def test_what_another_program_saves_meanwhile_is_kept(write, sidecar, monkeypatch):
    theirs, content = xmp(listing("dc:subject", "mine")), Packet.content

    def after_their_save(packet):
        sidecar.write_text(theirs)
        return content(packet)

    monkeypatch.setattr(Packet, "content", after_their_save)
    assert "another program" in write("dog").failed[0]
    assert sidecar.read_text() == theirs
    assert {file.name for file in sidecar.parent.iterdir()} == {"a.jpg", "a.jpg.xmp"}


@pytest.mark.parametrize("name", ["a.xmp", "a.XMP", "a.jpg.XMP"])
def test_a_sidecar_of_another_name_is_used_and_not_hidden(write, photo, name):
    photo.with_name(name).write_text(xmp(listing("dc:subject", "mine")))
    write("dog")
    assert keywords_in(photo.with_name(name)) == ["mine", "dog"]
    assert len(list(photo.parent.iterdir())) == 2


def test_a_sidecar_that_may_be_a_raw_files_is_copied(write, photo, sidecar):
    theirs = xmp(listing("dc:subject", "mine"))
    photo.with_name("a.xmp").write_text(theirs)
    photo.with_name("a.cr3").write_bytes(b"raw")
    write("dog")
    assert keywords_in(sidecar) == ["mine", "dog"]
    assert photo.with_name("a.xmp").read_text() == theirs


def test_a_converted_copy_does_not_take_its_originals_sidecar(write, photo, sidecar):
    write("dog")
    converted = photo.with_name("a.jpg.webp")
    converted.write_bytes(photo.read_bytes())
    write_sidecars("tag", [Change(converted, ["beach"], {"dog"})])
    assert keywords_in(sidecar) == ["dog"]
    assert keywords_in(photo.with_name("a.jpg.webp.xmp")) == ["beach"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
@pytest.mark.parametrize("mode", [0o600, 0o400, 0o640, 0o444])
def test_a_new_sidecar_can_be_read_by_those_who_can_read_its_photo(write, photo, sidecar, mode):
    usual = photo.stat().st_mode
    photo.chmod(mode)
    write("dog")
    assert sidecar.stat().st_mode & 0o644 == usual & mode | 0o200


def test_a_png_with_long_notes_hands_on_its_keywords(tmp_path):
    photo, notes = tmp_path / "a.png", PngImagePlugin.PngInfo()
    notes.add_text("workflow", " " * (2 << 20), zip=True)
    notes.add_itxt("XML:com.adobe.xmp", xmp(listing("dc:subject", "mine")), zip=True)
    Image.new("RGB", (8, 8)).save(photo, pnginfo=notes)
    write_sidecars("tag", [Change(photo, ["dog"], ())])
    assert keywords_in(tmp_path / "a.png.xmp") == ["mine", "dog"]
