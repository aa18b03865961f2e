"""Runs the tests that are marked `gpu`. Here a skip is a failure."""

import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

from bench.gpu.stage import Stage
from bench.harness import folders
from bench.harness.results import Line, Reading, Role, Table, Target

SECONDS_MAX = 240
VERDICTS = ("failure", "error", "skipped")

METHOD = "pytest -m gpu, against the wheel. Some run the kernels under compute-sanitizer."


def marked_files() -> list[Path]:
    """Other files may import packages that a machine with a GPU need not have."""
    files = sorted((folders.CHECKOUT / "tests").rglob("test_*.py"))
    return [file for file in files if "mark.gpu" in file.read_text()]


def run_pytest(report: Path, log_path: Path) -> str | None:
    """Says what went wrong, if anything did."""
    command = [sys.executable, "-m", "pytest", "-m", "gpu", "-p", "no:cacheprovider"]
    command += [f"--junitxml={report}", f"--basetemp={folders.SCRATCH / 'tests'}", "--durations=10"]

    with log_path.open("w") as log:
        try:
            status = subprocess.run(
                [*command, *marked_files()],
                cwd=folders.CHECKOUT,
                stdout=log,
                stderr=log,
                timeout=SECONDS_MAX,
            ).returncode
        except subprocess.TimeoutExpired:
            return f"took more than {SECONDS_MAX} s"

    return f"pytest ended with status {status}" if status != 0 else None


def has_passed(case: ElementTree.Element) -> bool:
    return all(case.find(verdict) is None for verdict in VERDICTS)


def run_all(stage: Stage) -> list[Table]:
    report, log_path = folders.SCRATCH / "tests.xml", folders.LOGS / "gpu-tests.log"

    started = time.monotonic()
    failure = run_pytest(report, log_path)
    seconds = time.monotonic() - started

    cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    others = [case.get("name") for case in cases if not has_passed(case)]
    passed = len(cases) - len(others)

    line = Line("forefeed", Role.PRODUCT, [Reading(passed, f"in {seconds:.0f} s")])
    line.failure = failure and f"{failure}: see {log_path}"

    measured = "; not ".join([f"{passed} of {len(cases)}", *others[:3]])
    target = Target("all pass, and none is skipped", measured, passed > 0 and not others)

    return [Table("Tests that need a GPU", METHOD, "passed", "{:.0f}", True, [line], [target])]
