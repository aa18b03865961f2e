"""`forefeed doctor --watch` tells of findings as they begin and end, and exports them."""

import contextlib
import json
import random
import re
import shutil
import signal
import time
import urllib.request

from support.command import forefeed
from support.faults import Reply
from support.fleets import GPU, Exporter, Watch, prometheus, utilization
from support.programs import REPOSITORY
from support.watching import promtool

MANUAL = (REPOSITORY / "docs/machine-metrics.md").read_text()
ALERTS = REPOSITORY / "deploy/doctor_alerts.yaml"
ODD = 'n"2\\\n\x1b[2J'


def table(ill_points: range) -> str:
    noise = random.Random(1)
    rows = [
        f"{1_700_000_000 + 15 * point},n{number},"
        f"{utilization(noise, number == 2 and point in ill_points)}\n"
        for point in range(100)
        for number in range(4)
    ]
    return "".join(["time,machine,gpu_util\n", *rows])


def replace(path, text: str) -> None:
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


def exported(url: str) -> str:
    with urllib.request.urlopen(url) as reply:
        return reply.read().decode()


def shape(event: dict) -> dict:
    return {name: type(value).__name__ for name, value in event.items()}


def test_a_finding_begins_outlasts_its_file_and_ends(tmp_path):
    path = tmp_path / "metrics.csv"
    replace(path, table(range(0)))

    with Watch(path, "--interval", "20ms") as watch:
        events = [watch.event("started"), watch.event("state", judged=True)]
        url = events[0]["metrics_url"]

        replace(path, table(range(70, 100)))
        events.append(watch.event("began", machines=["n2"]))

        path.unlink()
        assert "metrics.csv" in watch.event("state", failing_sources=1)["caveats"][0]
        time.sleep(0.15)
        assert 'forefeed_doctor_finding{machine="n2",metric="gpu_util"} 1\n' in exported(url)

        replace(path, table(range(30, 60)))
        events.append(watch.event("ended", machines=["n2"]))
        text = exported(url)

        assert watch.stop(signal.SIGTERM) == 0

    assert url.startswith("http://127.0.0.1:")
    assert "forefeed_doctor_finding{" not in text
    assert "forefeed_doctor_findings_total 1\n" in text
    assert re.findall(r"# TYPE (\w+) (\w+)", text) == re.findall(
        r"^\| `(\w+)` \| (counter|gauge) \|", MANUAL, re.M
    )

    golden = (REPOSITORY / "tests/golden/watch-events-v1.jsonl").read_text().splitlines()
    for event, line in zip(events, golden, strict=True):
        assert shape(json.loads(line)).items() <= shape(event).items()
        assert event["version"] == 1


def test_exporters_that_go_away_and_have_odd_names():
    names = ["n0", "n1", json.dumps(ODD)[1:-1].replace("\\u001b", "\x1b"), "n3"]

    with contextlib.ExitStack() as stack:
        exporters = [
            stack.enter_context(Exporter(seed, f',Hostname="{name}"'))
            for seed, name in enumerate(names)
        ]
        words = [word for each in exporters for word in ("--exporter", each.url)]
        watch = stack.enter_context(Watch(*words, "--continuity", "500ms", in_words=True))
        url = watch.line_with("Watching").split()[-1]
        watch.line_with("Comparing 4 machines")

        exporters[0].down()
        watch.line_with("Cannot read the exporter at", exporters[0].url)
        exporters[0].up()

        exporters[2].is_ill = True
        watch.line_with("Began: ", 'n"2\\\\x0a\\x1b[2J')
        text = exported(url)

        exporters[2].is_ill = False
        watch.line_with("Ended: ", 'n"2')
        assert watch.stop(signal.SIGINT) == 0

    promtool("check", "metrics", text=text)
    assert f'{{machine="{names[2]}",metric="{GPU}"}} 1' in text


def test_prometheus_is_watched_from_its_history_on(tmp_path):
    noise = random.Random(1)
    now = int(time.time())
    history = [
        f'{GPU}{{instance="n{number}:9400"}} {utilization(noise, number == 1 and age < 600)} '
        f"{now - age}"
        for number in range(4)
        for age in range(1500, -1, -15)
    ]

    with contextlib.ExitStack() as server:
        url = server.enter_context(prometheus(tmp_path, history))

        with Watch("--prometheus", url, "--interval", "1s", "--since", "25m") as watch:
            watch.event("began", machines=["n1"])
            server.close()

            assert url in watch.event("state", failing_sources=1)["caveats"][0]
            assert watch.stop(signal.SIGTERM) == 0


def test_a_wrong_login_ends_it_at_once():
    with Exporter(0) as exporter:
        exporter.inject(lambda *_: Reply(403), times=None)
        result = forefeed("doctor", "--watch", "--listen", 0, "--exporter", exporter.url, code=1)

    assert "FOREFEED_EXPORTER_TOKEN" in result.stderr


def test_promtool_accepts_the_alerts_and_the_manuals_config(tmp_path):
    (tmp_path / "prometheus.yaml").write_text(re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1])
    shutil.copy(ALERTS, tmp_path)

    promtool("check", "config", tmp_path / "prometheus.yaml")
    promtool("test", "rules", ALERTS.with_name("doctor_alerts_test.yaml"))
    assert all(f"`{name}`" in MANUAL for name in re.findall(r"forefeed_\w+", ALERTS.read_text()))
