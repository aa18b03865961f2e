"""Rows that no cache can foresee, against what the disk can do."""

import functools
from collections.abc import Callable

from bench.array import fio, streams, workloads
from bench.array.stage import Stage
from bench.harness.results import Reading, Role, Table, judge

SHARE_OF_FIO = 0.9

METHOD = (
    "Row numbers are uniformly random. {stream}. Only rows that came from the disk are counted, so "
    "hits add nothing; one read may bring several. {fio} {table} {cap}"
)

WITH_FIO = "fio reads the same file with O_DIRECT and no cap, at the best of a sweep of settings."
WITHOUT_FIO = "The disk's limit was NOT MEASURED, since fio is not installed."


def from_disk_alone(measure: Callable[[], Reading]) -> Reading:
    reading = measure()
    return Reading(reading.details["fetched_rows_per_second"], reading.note, reading.details)


def compare(stage: Stage, row_bytes: int) -> Table:
    rows = stage.rows(row_bytes)
    stream_path = streams.provide(streams.make_uniform, stage.scale, row_bytes)

    # A run on a GPU has no time for asides here.
    plans = [
        (name, role, functools.partial(from_disk_alone, measure))
        for name, role, measure in stage.product_plans(rows, stream_path)
        if role is Role.PRODUCT or stage.device == "cpu"
    ]

    if fio.is_installed():
        limit = functools.partial(fio.measure, rows.path, row_bytes, stage.scale.fio_seconds)
        plans.append(("fio", Role.LIMIT, limit))

    method = METHOD.format(
        stream=streams.load(stream_path).describe(),
        fio=WITH_FIO if fio.is_installed() else WITHOUT_FIO,
        table=stage.describe_table(),
        cap=stage.describe_cap(),
    )

    title = f"Uniform random rows of {workloads.name_of_size(row_bytes)}, to {stage.device}"
    table = Table(title, method, "rows/s from disk", "{:,.0f}", True, stage.compete(plans))

    text = f"{SHARE_OF_FIO:.0%} of fio's reads a second"
    judged = judge(text, table.product_over(Role.LIMIT), "{:.0%}", lambda x: x >= SHARE_OF_FIO)

    table.targets.append(stage.if_capped(judged))
    return table


def uniform_rows(stage: Stage) -> list[Table]:
    return [compare(stage, row_bytes) for row_bytes in workloads.ROW_SIZES]
