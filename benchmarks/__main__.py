"""Runs each contender as a whole process, in turns, and prints ratios and peak memory."""

import argparse
import compileall
import tempfile
from contextlib import ExitStack
from pathlib import Path

import etl_assets
from benchmarks import (
    backfill,
    capture,
    copies,
    dbt_projects,
    distance,
    duckdb_file,
    exact,
    feeds,
    formats,
    loads,
    lock_time,
    modes,
    overhead,
    personal_data,
    rebuilds,
    review,
    sources,
    year,
)
from benchmarks.racing import Track

TRIALS = {
    trial.__name__: trial
    for trial in (
        *(loads.floor, loads.postgres, loads.pgloader, loads.mariadb, loads.mysql, loads.sqlite),
        *(duckdb_file.duckdb, duckdb_file.duckdb_memory),
        *(distance.streams, distance.round_trips),
        *(sources.copy, sources.dirty, sources.excel, sources.memory),
        *(copies.whole_postgres, copies.whole_mariadb, copies.many_tables),
        *(capture.capture, capture.quiet_capture),
        *(exact.money, exact.wide),
        *(feeds.bucket, feeds.known, feeds.many_files),
        *(formats.json_lines, formats.json_array),
        *(modes.merge, modes.long_history, review.diff, review.usual, review.alarms),
        *(rebuilds.rebuild, personal_data.versions, personal_data.masks),
        *(overhead.small, overhead.click, overhead.history_size),
        *(overhead.planning, overhead.workers),
        *(dbt_projects.dbt_many, dbt_projects.dbt_large),
        *(lock_time.lock_time, backfill.backfill, year.year),
    )
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("trials", nargs="*", help=f"of {', '.join(TRIALS)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="1 is 6 million rows")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.trials) - TRIALS.keys():
        parser.error(f"there is no trial {min(unknown)}")
    # As an installed package has it, also where Python is told to write none.
    compileall.compile_dir(Path(etl_assets.__file__).parent, quiet=1)
    for name in options.trials or TRIALS:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            TRIALS[name](Track(Path(folder), stack, options.scale, options.rounds))


if __name__ == "__main__":
    main()
