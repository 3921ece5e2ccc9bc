"""A seeded slice of the simulation. `benchmarks/simulation.py` plays many more histories."""

import pytest

from tests.servers import FILES
from tests.simulation.breakages import broken
from tests.simulation.histories import KINDS, require_sound
from tests.site import ENGINES, THOROUGH, everywhere


@everywhere
@pytest.mark.parametrize("number", range(25 if THOROUGH else len(KINDS)))
def test_each_table_equals_its_model_after_each_success(engine, number, request):
    host = None if engine in FILES else request.getfixturevalue("host")
    seed = 100 * ENGINES.index(engine) + number
    length = 250 if THOROUGH else 120 if engine == "sqlite" else 80
    if KINDS[seed % len(KINDS)] == "people" and not THOROUGH:  # It searches every table.
        length //= 6
    require_sound(seed, length, engine, host)


@pytest.mark.skipif(not THOROUGH, reason="it is slow, and left to make test-all")
def test_a_broken_mechanism_is_found_and_its_history_is_shrunk():
    with broken("a period becomes stale"), pytest.raises(AssertionError) as found:
        for seed in range(KINDS.index("periods"), 400, len(KINDS)):
            require_sound(seed, 25)
    assert 1 <= str(found.value).count("('") <= 4
