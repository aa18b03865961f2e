"""The doctor names the same machine, whichever way its metrics come."""

import base64
import contextlib
import gzip
import random
import time
import urllib.parse
import urllib.request
from datetime import UTC, datetime

import pytest
from support.command import forefeed, report
from support.faults import Reply
from support.fleets import GPU, Exporter, prometheus, utilization
from support.servers import Proxy

MACHINES = [f"n{number}" for number in range(8)]
ILL = "n2"
POINTS = 80
ILL_FROM = 50


def fleet(end: int = 1_800_000_000) -> dict[str, list[tuple[int, float]]]:
    noise = random.Random(1)

    return {
        machine: [
            (end - 15 * (POINTS - point), utilization(noise, machine == ILL and point >= ILL_FROM))
            for point in range(POINTS)
        ]
        for machine in MACHINES
    }


def accused(*words: object) -> list[tuple[str, str]]:
    return [(*each["machines"], each["metric"]) for each in report("doctor", *words)["findings"]]


def moment(seconds: int, form: str) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(form)


def test_a_table_that_a_spreadsheet_saved(tmp_path):
    rows = [
        f"{moment(seconds, '%d.%m.%Y %H:%M:%S')};{machine};gpu_util;{str(value).replace('.', ',')}"
        for machine, readings in fleet().items()
        for seconds, value in readings
    ]
    random.Random(2).shuffle(rows)
    lines = ["Cluster 3;;;", ";;;", "Timestamp;Host;Metric;Value", *rows, "Total;;;1"]
    (tmp_path / "metrics.csv").write_text("\r\n".join(lines), encoding="utf-16")

    found = report("doctor", tmp_path)

    assert [each["machines"] for each in found["findings"]] == [[ILL]]
    assert "metrics.csv: 1 row is left out (line 644:" in found["caveats"][0]


def test_a_panel_of_grafana_whose_header_is_long(tmp_path):
    series = fleet()
    header = [f'"{{instance=""{machine}:9400"",pod=""{"p" * 9000}""}}"' for machine in series]
    rows = [
        [moment(row[0][0], "%Y-%m-%d %H:%M:%S"), *(f"{value}%" for _, value in row)]
        for row in zip(*series.values(), strict=True)
    ]
    text = "".join(",".join(row) + "\n" for row in [['"Time"', *header], *rows])
    (tmp_path / "GPU use-data-2027-01-15 08_00_00.csv").write_text(text)

    assert accused(tmp_path) == [(ILL, "GPU use")]


def test_the_files_of_nvidia_smi(tmp_path):
    for machine, readings in fleet().items():
        lines = ["timestamp, index, name, utilization.gpu [%]\n"] + [
            f"{moment(seconds, '%Y/%m/%d %H:%M:%S')}.125, 0, NVIDIA H100, {value:.0f} %\n"
            for seconds, value in readings
        ]
        (tmp_path / f"{machine}.csv.gz").write_bytes(gzip.compress("".join(lines).encode()))

    assert accused(tmp_path) == [(ILL, "utilization.gpu [%]")]


def test_saved_scrapes_need_times(tmp_path):
    for machine, readings in fleet().items():
        lines = [f"{GPU} {value} {seconds}000\n" for seconds, value in readings]
        (tmp_path / f"{machine}.prom").write_text("".join(lines))

    assert accused(tmp_path) == [(ILL, GPU)]

    for machine, readings in fleet().items():
        (tmp_path / f"{machine}.prom").write_text(f'{GPU}{{gpu="0"}} {readings[-1][1]}\n')

    found = report("doctor", tmp_path)
    assert (found["findings"], found["metrics"]["judged"]) == ([], False)
    assert "single scrape" in found["caveats"][0]


def history() -> list[str]:
    """Two jobs of four machines. DCGM knows their names, and node_exporter only their addresses."""
    lines = []

    for number, (machine, readings) in enumerate(fleet(int(time.time())).items()):
        team = f'team="{"ab"[number // 4]}"'
        gpu = f'gpu="0",UUID="{number}",Hostname="{machine}",instance="10.0.0.{number}:9400"'
        host = f'instance="10.0.0.{number}:9100",{team}'

        for point, (seconds, value) in enumerate(readings):
            retries = 100 * max(point - ILL_FROM, 0) * (machine == "n5")
            idle = 7.5 * point + 1000 * number

            lines.append(f"{GPU}{{{gpu},{team}}} {value} {seconds}")
            lines.append(f'node_cpu_seconds_total{{cpu="0",mode="idle",{host}}} {idle} {seconds}')
            lines.append(f"own_retries_total{{{host}}} {retries + number} {seconds}")
    return lines


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It takes fewer samples at once than a range of one metric has."""
    folder = tmp_path_factory.mktemp("prometheus")

    with prometheus(folder, history(), "--query.max-samples=600") as url:
        yield url


@pytest.fixture
def proxy(server):
    with Proxy(urllib.parse.urlsplit(server).port) as proxy:
        yield proxy


def test_prometheus_is_asked_in_pieces_that_it_takes(proxy):
    found = report("doctor", "--prometheus", f"{proxy.url}/prefix/", "--since", "2d")

    assert [(each["machines"], each["metric"]) for each in found["findings"]] == [([ILL], GPU)]
    assert f"{GPU} (gpu=0)" in found["findings"][0]["verdict"]
    assert (found["metrics"]["machines"], found["metrics"]["metrics"]) == (8, 2)
    assert {request.status for request in proxy.requests} == {200, 422}


def test_metrics_and_machines_can_be_chosen(server):
    chosen = ["--prometheus", server, "--match", "team=b", "--metric", "own_*", "--metric", "nil"]
    found = report("doctor", *chosen)

    assert [(*each["machines"], each["metric"]) for each in found["findings"]] == [
        ("n5", "own_retries_total")
    ]
    assert found["metrics"]["machines"] == 4
    assert "no readings of nil" in found["caveats"][0]


def test_a_saved_answer(server, tmp_path):
    now = int(time.time())
    query = {"query": f'{GPU}{{team="a"}}', "start": now - 1200, "end": now, "step": 15}
    url = f"{server}/api/v1/query_range?{urllib.parse.urlencode(query)}"

    with urllib.request.urlopen(url) as answer:
        (tmp_path / "answer").write_bytes(answer.read())

    assert accused(tmp_path) == [(ILL, GPU)]


def test_the_servers_objections_are_passed_on(server):
    def refusal(*words: str) -> str:
        return forefeed("doctor", "--prometheus", *words, code=1).stderr

    assert "the server says: " in refusal(server, "--match", "team=~(")
    assert "check --match" in refusal(server, "--match", "team=c")
    assert "(404); check the URL's path" in refusal(server.removesuffix("/prefix"))


def test_secrets_are_sent_and_never_shown(proxy, monkeypatch):
    monkeypatch.setenv("FOREFEED_PROMETHEUS_TOKEN", "secret-token")
    proxy.inject(lambda *_: Reply(401), times=None)
    with_password = proxy.url.replace("//", "//me:secret%2Fword@")

    printed = [
        forefeed("doctor", "--prometheus", proxy.url, code=1).stderr,
        forefeed("doctor", "--prometheus", f"{with_password}?key=secret", code=1).stderr,
        forefeed("doctor", "--prometheus", with_password.replace("%2F", "/"), code=2).stderr,
    ]

    assert [request.headers["authorization"] for request in proxy.requests] == [
        "Bearer secret-token",
        f"Basic {base64.b64encode(b'me:secret/word').decode()}",
    ]
    assert "FOREFEED_PROMETHEUS_TOKEN" in printed[0]
    assert "secret" not in "".join(printed)


def test_exporters_on_one_host_are_sampled_apart():
    with contextlib.ExitStack() as stack:
        exporters = [stack.enter_context(Exporter(seed)) for seed in range(5)]
        exporters[1].is_ill = True
        exporters[4].inject(lambda *_: Reply(200, body=b"<html>\n"), times=None)
        words = [word for each in exporters for word in ("--exporter", each.instance)]

        result = forefeed("doctor", *words, "--continuity", "300ms", "--since", "1500ms")

    assert "sampled every 19 ms for 1.5 s" in result.stderr
    assert f"Machine {exporters[1].instance} " in result.stdout.splitlines()[0]
    assert "not in Prometheus's text format" in " ".join(result.stdout.split())
    assert exporters[0].requests[0].path == "/metrics"


def test_sampling_does_not_start_if_no_exporter_answers():
    with Exporter(0) as exporter:
        exporter.inject(lambda *_: Reply(503), times=None)
        result = forefeed("doctor", "--exporter", exporter.url, code=1)

    assert "no exporter can be scraped" in result.stderr
    assert len(exporter.requests) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (". --match a=b", "--match needs --prometheus"),
        (". --since 1h", "--since needs"),
        (". --listen 0", "--listen needs --watch"),
        (". --watch --html page", "--html does not go with --watch"),
        (". --watch --since 1m", "--since keeps too little"),
        (". --watch --since 31d", "at most 30d"),
        ("--prometheus ftp://127.0.0.1", "not a URL"),
    ],
)
def test_wrong_usage(words, cause):
    assert cause in forefeed("doctor", *words.split(), code=2).stderr
