import pytest

from tokcast.models.detect import detect


@pytest.fixture(scope="session")
def read(predictor):
    return lambda text: detect(text if isinstance(text, bytes) else text.encode(), predictor.names)
