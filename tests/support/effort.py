"""How often a test repeats itself. `make test-thorough` asks for more than `make test`."""

import os

THOROUGH = os.environ.get("FOREFEED_TEST_THOROUGH") == "1"


def by_effort(usual, thorough):
    return thorough if THOROUGH else usual
