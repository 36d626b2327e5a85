import time

import pytest

from sandbox import crashes


@pytest.fixture(autouse=True)
def no_simulator_crashes():
    began = time.time()
    yield
    assert crashes.since(began) == []
