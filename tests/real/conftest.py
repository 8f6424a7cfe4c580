"""The real default models, which are downloaded."""

import pytest

from fastta.jobs import defaults
from fastta.models.encoder import Encoder


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    try:
        for model in (defaults.MODEL, defaults.AUX_MODEL):
            Encoder(model, store=folder, needs_text=False)
    except OSError as error:  # a model that came and can't be used raises a ValueError
        pytest.skip(str(error))
    return folder
