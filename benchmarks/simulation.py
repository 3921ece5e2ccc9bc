"""Plays random histories until it has made so many steps, and exits 1 if a table was wrong.

    python -m benchmarks.simulation [ENGINE] [--steps 100000] [--seed 0] [--broken]

With --broken it breaks one mechanism after another, and exits 1 unless it finds each.
"""

import argparse
import gc
import sys
from collections import Counter
from contextlib import nullcontext

from tests import servers
from tests.simulation.breakages import BREAKAGES, broken
from tests.simulation.histories import failure_of, require_sound, steps_of
from tests.site import ENGINES

LENGTH = 250


def play(seeds, *database):
    made = Counter()
    for count, seed in enumerate(seeds, 1):
        require_sound(seed, LENGTH, *database)
        made.update(name for name, _ in steps_of(seed, LENGTH))
        if count % 10 == 0:
            print(f"{made.total():,} steps, up to seed {seed}", flush=True)
    print(f"No fault in {made.total():,} steps: {dict(made.most_common())}")


def break_each(seeds, *database):
    missed = []
    for mechanism in BREAKAGES:
        for seed in seeds:
            with broken(mechanism):
                found = failure_of(seed, steps_of(seed, LENGTH), *database)
            if found:
                require_sound(seed, LENGTH, *database)  # Nothing else has made it fail.
                print(f"Without: {mechanism}. Found by seed {seed}, at step {len(found[2])}.")
                break
        else:
            print(f"Without: {mechanism}. NOT FOUND")
            missed.append(mechanism)
    return missed


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.simulation", description=__doc__)
    parser.add_argument("engine", nargs="?", default="sqlite", choices=ENGINES)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first history")
    parser.add_argument("--broken", action="store_true")
    options = parser.parse_args()
    gc.set_threshold(100_000)  # as the command does
    seeds = range(options.seed, options.seed + options.steps // LENGTH)
    server = getattr(servers, options.engine.removeprefix("generic-"), nullcontext)
    with server() as host:
        sys.exit(bool((break_each if options.broken else play)(seeds, options.engine, host)))


if __name__ == "__main__":
    main()
