import signal
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

# A shell's background job ignores Ctrl-C, and the tests that send it would then run for hours.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def few_trees():
    """AutoBoost has no parameter for its rounds. A module that tests its real defaults overrides this fixture."""
    with mock.patch("fastboost.boosting.plan.MAX_TREES", 100):
        yield
