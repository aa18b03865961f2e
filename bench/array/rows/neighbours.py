"""The features of sampled neighbourhoods, against the two ways of using mmap."""

from pathlib import Path

from bench.array import streams, workloads
from bench.array.stage import Stage
from bench.harness import environments
from bench.harness.results import Role, Table, Target, judge

SOURCE = Path(__file__).parents[1] / "mapped_gather.c"

LEADS = {512: 2, 4096: 1}
PUBLISHED_LEAD = 26

METHOD = (
    "A generated graph of {nodes:,} nodes with shuffled ids, a mean degree of {degree} and a power "
    "law of exponent {exponent} is sampled beforehand with fan-outs {fan_outs}; a batch names each "
    "node once. {stream}, which name more distinct rows than fit. Hits are the rows that were not "
    "read from the disk. mmap is C code with MADV_RANDOM, whose thread count is swept while it "
    "warms up; its threads run on across batches and copy into one host row each. {table} {cap}"
)


def targets_of(stage: Stage, table: Table, row_bytes: int) -> list[Target]:
    lead = LEADS[row_bytes]
    text = f"{lead}x mmap" if lead > 1 else "no slower than mmap"
    judged = judge(text, table.product_over(Role.PEER), "{:.2f}x", lambda ratio: ratio >= lead)

    over_numpy = table.product_over(Role.ASIDE, "numpy.memmap")
    context = f"{PUBLISHED_LEAD}x numpy.memmap, for context only since it reads ahead"

    return [stage.if_capped(judged), Target(context, f"{over_numpy:.1f}x" if over_numpy else "")]


def compare(stage: Stage, row_bytes: int, exponent: float) -> Table:
    rows = stage.rows(row_bytes)
    stream_path = streams.provide(streams.make_neighbours, stage.scale, row_bytes, exponent)
    library = environments.compiled(SOURCE, "-shared", "-fPIC", "-pthread")

    lines = stage.compete(
        [
            *stage.product_plans(rows, stream_path),
            ("mmap", Role.PEER, stage.trial("mapped", rows, stream_path, library=library)),
            ("numpy.memmap", Role.ASIDE, stage.trial("memmap", rows, stream_path)),
        ]
    )

    method = METHOD.format(
        nodes=rows.count,
        degree=workloads.MEAN_DEGREE,
        exponent=exponent,
        fan_outs=workloads.FAN_OUTS,
        stream=streams.load(stream_path).describe(),
        table=stage.describe_table(),
        cap=stage.describe_cap(),
    )

    title = f"Neighbour sampling, {workloads.name_of_size(row_bytes)} rows, to {stage.device}"
    table = Table(title, method, "rows/s", "{:,.0f}", True, lines)

    if exponent == workloads.JUDGED_EXPONENT:
        table.targets += targets_of(stage, table, row_bytes)

    return table


def neighbour_sampling(stage: Stage) -> list[Table]:
    others = workloads.OTHER_EXPONENTS if stage.options.sweep else ()

    return [
        compare(stage, row_bytes, exponent)
        for exponent in (workloads.JUDGED_EXPONENT, *others)
        for row_bytes in workloads.ROW_SIZES
    ]
