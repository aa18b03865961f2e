"""Traces as people save them give the same report, or a message with the line and the cause."""

import gzip
import lzma
import random
from datetime import datetime, timedelta, timezone

import pytest
from support.programs import REPOSITORY
from support.traces import START_SECONDS, advice, plain_csv, simulate, skewed_reads

READS = skewed_reads(300)
PLAIN = plain_csv(READS)
LAYOUT = "--policy heat --hot-size 10% --warm-size 20% --half-life 30s"


def written(header="time,key,size", line="{time},{key},{size}", time=str, size=str, reads=READS):
    lines = [
        line.format(time=time(when), key=key, size=size(length)) for when, key, length in reads
    ]
    return "\n".join([header, *lines] if header else lines) + "\n"


def dated(form, hours=0):
    """With milliseconds for %f."""
    zone = timezone(timedelta(hours=hours))

    def spell(seconds):
        moment = datetime.fromtimestamp(seconds, zone)
        return moment.strftime(form.replace("%f", f"{moment.microsecond // 1000:03}"))

    return spell


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


SEMICOLONS = {"header": "time;key;size", "line": "{time};{key};{size}"}
HEADLESS = written(None)
FORMS = {
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": "| time | key | size |\n|--|--|--|\n" + written(None, "| {time} | {key} | {size} |"),
    "spaces": PLAIN.replace(",", "   "),
    "spaces in cells": written(
        None, "{time} {key} {size} kB", dated("%F %I:%M:%S.%f %p %z"), lambda size: size // 1000
    ),
    "named separator": "sep=^\n" + PLAIN.replace(",", "^"),
    "no header": HEADLESS,
    "no header, key first": written(None, "{key},{size},{time}"),
    "caption": "Reads by time, key and size\nExported,2027-01-14\n\n" + PLAIN,
    "caption of names": "time key size\n\n" + PLAIN,
    "header in a comment": "# " + PLAIN,
    "other names": written("id,Bytes,Object Key,Timestamp (UTC)", "7,{size},{key},{time}"),
    "unknown key name": written("time,blob,size"),
    "quotes": written('"time","key","size"', '"{time}","{key}, ""x""","{size}"'),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "UTF-16 without a mark": PLAIN.encode("utf-16-be"),
    "Windows-1252": written(size=lambda size: f"{size:,}".replace(",", "\xa0")).encode("cp1252"),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "blanks and comments": PLAIN.replace("\n", "\n\n,,\n# a note, with a comma\n", 9),
    "joined files": plain_csv(READS[:99]) + "\ufeff" + plain_csv(READS[99:]),
    "shuffled": plain_csv(random.Random(2).sample(READS, len(READS))),
    "newest first": plain_csv(READS[::-1]),
    "decimal commas": written(**SEMICOLONS, time=german, size=german),
    "thousands": written(line='{time},{key},"{size}"', size="{:,}".format),
    "sizes with units": written(size=lambda size: f"{size / 1e6:.3f} MB"),
    "unit in the header": written("time,key,Size (kB)", size=lambda size: size // 1000),
    "exponents": written(size="{:.3E}".format),
    "from the start": written(time=lambda time: time - START_SECONDS),
    "milliseconds from the start": written(
        "time_ms,key,size", time=lambda time: int(1000 * (time - START_SECONDS))
    ),
    "milliseconds": written(time=lambda time: int(time * 1000)),
    "microseconds": written(time=lambda time: int(time * 1000) * 1000),
    "nanoseconds": written(time=lambda time: int(time * 1000) * 10**6),
    "spreadsheet days": written(time=lambda time: f"{time / 86400 + 25569:.10f}"),
    "ISO": written(time=dated("%FT%T.%fZ")),
    "two zones": written(time=dated("%FT%T.%f%z", -8), reads=READS[:99])
    + written(None, time=dated("%FT%T.%f%z", 2), reads=READS[99:]),
    "no zone": written(time=dated("%F %T.%f", 5)),
    "Apache": written(None, "{time} {key} {size}", dated("[%d/%b/%Y:%T.%f %z]")),
    "American": written(time=dated("%-m/%-d/%y %-I:%M:%S.%f %p")),
    "British": written(time=dated("%d/%m/%Y %T.%f")),
    "within one day": written(time=dated("%m/%d/%Y %T.%f", -6)),
    "German": written(**SEMICOLONS, time=dated("%d.%m.%Y %T,%f")),
    "date apart": written("date,time,key,size", time=dated("%F,%T.%f")),
}


@pytest.fixture(scope="module")
def expected():
    return advice(PLAIN, LAYOUT)


def test_the_plain_trace_is_counted_right(expected):
    sizes = {key: size for _, key, size in READS}
    found = expected["trace"]

    assert found["reads"] == sum(-(-size // 2**21) for *_, size in READS) > len(READS)
    assert found["read_bytes"] == sum(size for *_, size in READS)
    assert found["distinct_bytes"] == sum(sizes.values())
    assert found["seconds"] == READS[-1][0] - READS[0][0]


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_report(form, expected):
    found = advice(FORMS[form], LAYOUT)

    # Other bytes in a key make another key, and victims are drawn by key.
    if form in ("quotes", "Windows-1252"):
        assert found["trace"] == expected["trace"]
    else:
        assert found == expected


AMBIGUOUS_DATES = "time,key,size\n01/02/2027 10:00,a,5\n01/03/2027 10:00,a,5\n"
AMBIGUOUS_MARK = "time;key;size\n1.250;a;5\n2.500;a;5\n"


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        ("", "it is empty"),
        ("time,key,size\n", "no row that reads anything"),
        ("time,key\n1,a\n", 'line 1: the header has no column for the size; name it "size"'),
        ("time,user,status\n1,a,200\n", "line 1: the header has no column for the key"),
        ("time,key,size,size\n1,a,2,3\n", "line 1: two columns are the size"),
        ("\n1,2,3,4,5,6\n", "line 2: neither it nor the lines after it name the columns"),
        ("time,key,size\n1,a,5\n\nsoon,b,5\n", 'line 4: the time "soon" is neither'),
        ("time,key,size\r1,a,5\r2,b,-5\r", 'line 3: the size "-5" is not a number of bytes'),
        ("time,key,size\n1,a,0.5\n", "is not a whole number of bytes"),
        ("time,key,size\n1,,5\n", "line 2: the key is missing"),
        ("time,key,size\n1,a,b,5\n", "line 2: it has 4 cells, but the trace has 3 columns"),
        ('time,key,size\n1,"a,5\n2,b,5\n', "line 2: cell 2 opens a quote"),
        ("time,key,size,op\n1,a,5,poke\n", 'line 2: the event "poke" is not known'),
        ("time,key,size,next_use\n50,a,5,3\n", "it is a time, not a delay"),
        ("time,key,size\n0,a,5\n9000000000,a,5\n", 'line 3: the time "9000000000" is no likely'),
        ("time,key,size\n0,a,5\n900000000,a,5\n", "give --time-unit ms, us or ns"),
        ("1,a,5\n2,b,50TB\n", "line 2: with this object of 50.0 TB, the trace passes the limit"),
        ("1,a,30TB\n" * 20, "line 14: the trace passes the limit of 200000000 accesses"),
        ("1,a,5\n2," + "b" * 70000 + ",5\n", "line 2: it is longer than the limit of 64 KiB"),
        (AMBIGUOUS_DATES, 'line 2: the time "01/02/2027 10:00" may start with the day or'),
        ("13/01/2027,a,5\n01/13/2027,a,5\n", 'line 2: the time "01/13/2027" starts with the month'),
        (AMBIGUOUS_MARK, 'line 2: the time "1.250" may have decimals or thousands'),
        (gzip.compress(b"1,a,5\n", mtime=0), "run gzip -dc FILE | forefeed simulate tiers -"),
        (lzma.compress(b"1,a,5\n"), "run xz -dc FILE"),
        (b"PK\3\4", "a workbook or a zip file; save the trace as CSV"),
        (b"\x7fELF\2\1\1\0\0", "it is not text"),
        ('{"time": 1, "key": "a", "size": 5}\n', "it is JSON"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_trace_is_refused_with_its_cause(trace, message):
    report, messages = simulate(trace, "-", code=1)

    assert report == ""
    assert message in messages


@pytest.mark.parametrize(
    ("trace", "option", "seconds"),
    [
        (AMBIGUOUS_DATES, "--dates month-first", 86400),
        (AMBIGUOUS_DATES, "--dates day-first", 28 * 86400),
        (AMBIGUOUS_MARK, "--decimal point", 1.25),
        (AMBIGUOUS_MARK, "--decimal comma", 1250),
        ("0,a,5\n900000000,a,5\n", "--time-unit us", 900),
        ("46389.5,a,5\n46390,a,5\n", "--time-unit s", 0.5),
    ],
)
def test_an_option_settles_a_doubt(trace, option, seconds):
    assert advice(trace, f"{LAYOUT} {option}")["trace"]["seconds"] == seconds


@pytest.mark.parametrize(
    ("trace", "warning"),
    [
        ("time,key,size\n1,a,5\n2,b", "line 3 is cut short, and is left out"),
        ("key,size,time\na,5,2027-01-02\nb,5,2027-0", "line 3 is cut short"),
        ("time,key,size,op\n1,a,5,GET\n2,b,5,PutObject\n3,c,0,GET\n4,d,-,GET\n", "left out: 3"),
        ("Zeit;Name des Objekts;Größe\n1;a;5\n", "what stands before line 2 is taken as a title"),
    ],
)
def test_what_is_left_out_is_said(trace, warning):
    report, messages = simulate(trace, "-", *LAYOUT.split())

    assert "1 read of 5 B" in report
    assert warning in messages


def test_ranges_of_one_key_are_cached_apart():
    found = advice("time,key,offset,size\n1,a,0,5\n2,a,5,5\n3,a,0,5\n", LAYOUT)["trace"]

    assert (found["reads"], found["blocks"], found["distinct_bytes"]) == (3, 2, 10)


def test_the_first_version_of_the_log_is_read_and_a_later_one_is_named():
    log = (REPOSITORY / "tests/golden/access-log-v1.csv").read_text()
    found = advice(log, LAYOUT)["trace"]

    assert (found["reads"], found["read_bytes"], found["distinct_bytes"]) == (3, 6096, 2**21 + 1000)
    assert advice(log.partition("\n")[2], LAYOUT)["trace"] == found
    assert (found["declared_rows"], found["lost_accesses"]) == (3, 3)
    assert (
        "line 2: the access log has version 2"
        in simulate(log.replace(",1\n", ",2\n"), "-", code=1)[1]
    )


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("w") as file:
        file.truncate(5 * 10**9)

    assert "passes the limit of 4.0 GB" in simulate("", tmp_path / "huge.csv", code=1)[1]
    assert "No such file" in simulate("", tmp_path / "none.csv", code=1)[1]
    assert "Is a directory" in simulate("", tmp_path, code=1)[1]
