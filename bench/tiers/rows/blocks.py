"""Memory for each block, and the slowest operation, as the product's tables grow."""

import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.gateway import programs
from bench.harness import environments, folders, report, usage
from bench.harness.errors import require
from bench.harness.results import Line, Reading, Role, Table, either, judge, ratio
from bench.tiers.stage import PRODUCT, Stage

BYTES_MAX = 64
RUNS = 2

# A pause that grew with the blocks would be 100 times as long at the largest count.
GROWTH_MAX = 3
BRIEF_MICROSECONDS = 1000

SOURCE = Path(__file__).parents[1] / "many_blocks.c"
LAYERS = ("cache", "model", "base")
WRAP_LOCKS = "-Wl,--wrap=pthread_mutex_lock,--wrap=pthread_mutex_unlock"
FILES = ("ledger", "history")
CLOCKS = ("thread CPU time", "wall time")

MEMORY_METHOD = (
    "A C program, linked with the product's libraries, fills a node's history of reads and a "
    "folder's ledger. It makes NO BLOCK FILES, so the file system's own cost is not measured. The "
    "figure is the growth of its resident memory. The ledger is a file, which the kernel may cache."
)

PAUSE_METHOD = (
    f"Every operation is timed, and each count is run {RUNS} times with the same keys. The slowest "
    "of millions would be the machine's doing, so a pause counts only for as long as it lasted at "
    "the same place, to within 100 operations, in each run. For the history's save and load, an "
    "operation is one hold of its lock. The note ends with the slowest in any run."
)


@dataclass(frozen=True)
class Run:
    """`slowest` has for each operation a row for each stretch: microseconds by each clock."""

    figures: dict[str, int]
    slowest: dict[str, np.ndarray]


def build_program() -> Path:
    folder = folders.WORK / "libraries"
    build = ["cmake", "--build", folder, "--parallel", str(usage.core_count())]

    environments.run_step("configuring libraries", ["cmake", "-S", folders.CHECKOUT, "-B", folder])
    environments.run_step("building libraries", [*build, "--target", "fore_cache"])

    headers = [f"-I{folders.CHECKOUT / name}" for name in ("src", "include")]
    libraries = [folder / f"libfore_{layer}.a" for layer in LAYERS]

    return environments.compiled(SOURCE, *headers, *libraries, WRAP_LOCKS, "-lm", "-pthread")


def run_once(program: Path, count: int) -> Run:
    report.announce(f"{count:,} blocks")

    with programs.scratch_folder() as folder, (folder / "output").open("w+") as output:
        command = [program, str(count), folder]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
        require(done.returncode == 0, f"{count:,} blocks: {done.stderr.strip()}")

        output.seek(0)
        lines = [line.split() for line in output]
        figures = {f"{name}_bytes": (folder / name).stat().st_size for name in FILES}

    stretches = defaultdict(list)

    for _, operation, *times in (line for line in lines if line[0] == "slowest"):
        stretches[operation].append([int(time) / 1000 for time in times])

    figures |= {line[0]: int(line[1]) for line in lines if line[0] != "slowest"}
    return Run(figures, {name: np.array(rows) for name, rows in stretches.items()})


def lines_of(readings: dict[int, Reading]) -> list[Line]:
    """The largest count is the one that is judged."""
    return [
        Line(f"{count:,} blocks", Role.PRODUCT if count == max(readings) else Role.ASIDE, [reading])
        for count, reading in readings.items()
    ]


def memory_table(runs: dict[int, list[Run]]) -> Table:
    def reading_of(count: int) -> Reading:
        figures = runs[count][0].figures
        files = ", ".join(f"{name} {figures[f'{name}_bytes'] / count:.0f}" for name in FILES)
        known, restored = figures["remembered"] / count, figures["restored"] / count
        note = f"in files: {files}; {known:.2%} are known, {restored:.2%} after a restart"

        return Reading(figures["memory_bytes"] / count, note, figures)

    lines = lines_of({count: reading_of(count) for count in runs})
    table = Table("Memory for each block", MEMORY_METHOD, "bytes", "{:.1f}", False, lines)

    text = f"at most {BYTES_MAX} bytes at {max(runs):,} blocks"
    table.targets = [judge(text, table.best(Role.PRODUCT), "{:.1f}", lambda x: x <= BYTES_MAX)]
    return table


def longest_pause(runs: list[Run], clock: int) -> Reading:
    times = {name: [run.slowest[name][:, clock] for run in runs] for name in runs[0].slowest}
    recurring = {name: float(np.min(each, axis=0).max()) for name, each in times.items()}
    once = max(np.max(each) for each in times.values())
    note = ", ".join(f"{name} {time:,.0f}" for name, time in recurring.items())

    return Reading(max(recurring.values()), f"{note}; once {once:,.0f}", recurring)


def pause_table(runs: dict[int, list[Run]], clock: int) -> Table:
    lines = lines_of({count: longest_pause(each, clock) for count, each in runs.items()})
    method = "The same runs." if clock else PAUSE_METHOD
    table = Table(
        f"The slowest operation, in {CLOCKS[clock]}", method, "us", "{:,.0f}", False, lines
    )

    longest = table.best(Role.PRODUCT)
    growth = ratio(longest, lines[0].median)
    text = f"{CLOCKS[clock]} within {GROWTH_MAX}x of that at {lines[0].name}"

    is_level = judge(text, growth, "{:.1f}x", lambda x: x <= GROWTH_MAX)
    is_brief = judge("under 1 ms", longest, "{:,.0f} us", lambda x: x < BRIEF_MICROSECONDS)

    table.targets = [either(is_level, is_brief)]
    return table


def many_blocks(stage: Stage) -> list[Table]:
    if not stage.is_chosen(PRODUCT):
        return []

    program = build_program()

    if stage.options.prepare:
        return []

    counts = stage.workload.block_counts
    runs = {count: [run_once(program, count) for _ in range(RUNS)] for count in counts}

    return [memory_table(runs), *(pause_table(runs, clock) for clock in range(len(CLOCKS)))]
