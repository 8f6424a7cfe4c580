"""The bound on pixels in flight."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from PIL import Image

from fastta.io.images import opened_image, read_image
from fastta.io.images.reading import PIXELS_IN_FLIGHT

PATIENCE = 30


@pytest.fixture
def photo(tmp_path, monkeypatch):
    """An image of which two fit the budget."""
    monkeypatch.setattr(PIXELS_IN_FLIGHT, "total", 2 * 40 * 30)
    Image.new("RGB", (40, 30), "red").save(tmp_path / "a.png")
    return tmp_path / "a.png"


def test_an_image_waits_until_there_is_room(photo):
    with ThreadPoolExecutor(1) as pool, opened_image(photo):
        assert pool.submit(read_image, photo).result(PATIENCE).size == (40, 30)
        with opened_image(photo):
            third = pool.submit(read_image, photo)
            assert not wait([third], timeout=0.2).done
        assert third.result(PATIENCE).size == (40, 30)


def test_a_thread_never_waits_for_itself_nor_an_image_for_more_than_the_whole(photo):
    with opened_image(photo), opened_image(photo):
        assert read_image(photo).size == (40, 30)
    assert read_image(Image.new("RGB", (100, 100))).size == (100, 100)


def test_a_failure_gives_its_share_back(photo):
    cut_off = photo.read_bytes()[:50]
    for _ in range(2):
        with pytest.raises(ValueError, match="cut off"):
            read_image(cut_off)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(read_image, photo).result(PATIENCE).size == (40, 30)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads(photo):
    holding, done = threading.Event(), threading.Event()

    def hold():
        with opened_image(photo), opened_image(photo):
            holding.set()
            done.wait()

    threading.Thread(target=hold).start()
    holding.wait()
    child = multiprocessing.get_context("fork").Process(target=read_image, args=[photo])
    child.start()
    child.join(PATIENCE)
    done.set()
    child.kill()
    assert child.exitcode == 0
