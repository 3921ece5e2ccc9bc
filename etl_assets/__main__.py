"""The process of the `etl-assets` command."""

import gc
import sys


def run() -> None:
    # Imports make a million objects that live to the end. Searching them for garbage, on the way
    # and again at exit, would be a third of a small run's time.
    gc.set_threshold(100_000)
    from etl_assets.cli import main

    try:
        main(prog_name="etl-assets")
    finally:
        gc.freeze()
        # What users' code prints at exit must not follow a JSON document.
        sys.stdout = sys.stderr


if __name__ == "__main__":
    run()
