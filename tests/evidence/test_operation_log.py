"""The operation log, however it was saved or damaged."""

import csv
import gzip
import io
import json
import random
import re
from pathlib import Path

import pytest
from support.intake import fields, gather, only_job, write

GOLDEN = Path(__file__).resolve().parents[1] / "golden/operation-log-v1.csv"
TEXT = GOLDEN.read_text(encoding="utf-8")
ROWS = list(csv.reader(io.StringIO(TEXT)))
SECOND = 10**9
HEADER = "rank,kind,start,end,step\n"


def saved(rows=ROWS, **dialect) -> str:
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def respelt(pattern: str, replacement: str) -> list[list[str]]:
    return [[re.sub(f"^{pattern}$", replacement, cell) for cell in row] for row in ROWS]


def as_json_lines() -> str:
    rows = [
        {name: cell or None for name, cell in zip(ROWS[0], row, strict=True)} for row in ROWS[1:]
    ]
    rows[1]["members"] = [14, 0, 1, 2, 4, 8, 11]
    text = "\n\n".join(json.dumps({"extra": {"kind": 1}, **row}) for row in rows)

    return re.sub(r'"([\d.]+)"', r"\1", text)


def test_the_golden_log():
    job = only_job(GOLDEN)
    base = 1798908291 * SECOND

    assert (job["world_size"], job["read_at_once"], job["caveats"]) == (16, 0, [])
    assert job["ranks"][0]["machine"] == "gpu-07"
    assert fields(job, 1, "kind name start end step sequence peer bytes label") == [
        ("step", "", base, base + SECOND, 7, None, None, 0, 0),
        ("data", "batch", base + 1, base + 250_000_000, 7, None, None, 0, 0),
        ("collective", "all_reduce", base + 500_000_000, base + 750_000_000, 7, 41, None, 2**20, 2),
        ("send", "größe, x", base + 800_000_000, base + 850_000_000, 7, 0, 5, 2048, 1),
        ("link", "tcp", base + 900_000_000, base + 1_900_000_000, None, 125_000_000, None, 4096, 0),
        ("receive", "recv", base + 1_100_000_000, None, 8, 0, 5, 0, 0),
    ]
    assert fields(job, 1, "members", "collective") == [([0, 1, 2, 4, 8, 11, 14],)]


VARIANTS = {
    "json lines": as_json_lines(),
    "gzip": gzip.compress(TEXT[:300].encode()) + gzip.compress(TEXT[300:].encode()),
    "mark and crlf": saved().encode("utf-8-sig"),
    "carriage returns": saved(lineterminator="\r"),
    "utf-16 with tabs": saved(delimiter="\t").encode("utf-16"),
    "windows-1252": TEXT.encode("cp1252"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "decimal commas": saved(respelt(r"(\d+)\.(\d+)", r"\1,\2"), delimiter=";"),
    "grouped thousands": saved(respelt(r"([24])(0\d\d)", r"\1,\2")),
    "floats from pandas": saved(respelt(r"([157])", r"\1.0")),
    "title and blank rows": "sep=,\nOur job\n\n" + TEXT.replace("\n", "\n,,\n").rstrip("\n"),
    "other order and case": saved(
        [[*row[::-1], "x"] for row in [[*map(str.title, ROWS[0])], *ROWS[1:]]]
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_reads_the_same_however_it_was_saved(tmp_path, variant):
    job = only_job(write(tmp_path / "log", VARIANTS[variant]))

    assert (job["ranks"], job["caveats"]) == (only_job(GOLDEN)["ranks"], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_log_in_no_order_is_sorted_and_numbered(tmp_path, encoding):
    rows = [f'0,send,{i}.5,{i + 1},{i % 3 + 1},"𝄞"\r\n' for i in range(6000)]
    random.Random(0).shuffle(rows)
    text = "rank,kind,start,end,peer,name\r\n" + "".join(rows)
    job = only_job(write(tmp_path / "log.csv", text.encode(encoding)))

    assert fields(job, 0, "start sequence name") == [
        (i * SECOND + SECOND // 2, i // 3, "𝄞") for i in range(6000)
    ]


def test_messages_that_start_together_are_all_kept(tmp_path):
    text = "rank,kind,start,end,peer\n0,send,1,2,1\n0,send,1,3,2\n0,send,1,,1\n"

    assert fields(only_job(write(tmp_path / "log", text)), 0, "peer end") == [
        (1, 2 * SECOND),
        (2, 3 * SECOND),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0,step,soon,2,0\n", 'start "soon" is not a time'),
        ("0,step,1798908291000,,0\n", "start"),
        ("0,step,3,2,0\n", 'end "2" is before the start'),
        ("0,step,3,4,0.5\n", 'step "0.5" is not a whole number'),
        ("1048576,step,3,4,0\n", 'rank "1048576" is too large'),
        (",step,3,4,0\n", 'rank "" is needed'),
        ("0,nap,3,4,0\n", 'kind "nap"'),
        ("0,step,3,5,4,5,0\n", "it has more cells than the header"),
        ("0,step,3,4", "it is cut short"),
    ],
)
def test_a_bad_row_is_left_out_with_its_cause(tmp_path, row, cause):
    job = only_job(write(tmp_path / "log.csv", HEADER + "0,step,1,2,0\n" + row))

    assert fields(job, 0, "start") == [(SECOND,)]
    assert len(job["caveats"]) == 1
    assert f"log.csv was left out, on line 3: {cause}" in job["caveats"][0]


def test_a_torn_line_of_json_costs_only_itself(tmp_path):
    lines = [json.dumps({"rank": 0, "kind": "step", "start": i, "end": i + 1}) for i in range(4)]
    job = only_job(
        write(tmp_path / "log", "\n".join([lines[0], lines[1][:20], lines[2], lines[3][:-2]]))
    )

    assert fields(job, 0, "start") == [(0,), (2 * SECOND,)]
    assert re.fullmatch("2 rows of .* the first on line 2: .*", job["caveats"][0])


def test_gzip_that_is_cut_short_gives_its_whole_rows(tmp_path):
    packed = gzip.compress(
        (HEADER + "".join(f"0,step,{i},{i + 1},{i}\n" for i in range(9000))).encode()
    )
    job = only_job(write(tmp_path / "log.gz", packed[: len(packed) // 2]))
    steps = fields(job, 0, "step")

    assert len(steps) > 3000
    assert steps == [(i,) for i in range(len(steps))]
    assert job["caveats"][0].endswith("its gzip stream is cut short.")


def test_a_later_version_is_not_guessed_at(tmp_path):
    job = only_job(write(tmp_path / "log", TEXT.replace(",16,1,", ",16,2,")))

    assert fields(job, 1, "kind") == []
    assert "its version, 2, needs a newer Forefeed" in job["caveats"][0]


def test_a_row_for_each_rank_is_no_promise_of_one(tmp_path):
    text = HEADER + "0,rank,,,\n1,rank,,,\n0,step,1,2,0\n1,step,1,3,0\n"
    (job,) = gather(write(tmp_path / "log", text))["jobs"]

    assert (job["read_at_once"], fields(job, 1, "end")) == (2, [(3 * SECOND,)])
