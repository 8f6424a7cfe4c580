"""What the tests of a review's routes share. Each module has its own `reviewing`."""

import pytest

from tests.web.reviewing import PageClient, draw_photos


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return draw_photos(tmp_path_factory.mktemp("originals"))


@pytest.fixture
def client(reviewing, request):
    """Of the module's own class `Client`, if it has one."""
    with getattr(request.module, "Client", PageClient)(reviewing) as client:
        yield client
