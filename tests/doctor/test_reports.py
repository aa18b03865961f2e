"""The doctor's report in the terminal, as JSON, and as a page in Chromium."""

import os

import pytest
from support.browser import Browser
from support.command import forefeed, report

FOLDER = "<img src=x onerror=alert(1)> é\x1b[2J" + os.fsdecode(b"\xff")
FOLDER_SHOWN = "<img src=x onerror=alert(1)> é\\x1b[2J\\xff"
MACHINE = "</svg><b>&amp;"
SHAPE = ["--tensor=2", "--pipeline=2", "--data=3", "--steps=30"]


@pytest.fixture(scope="module")
def examined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    job, page = folder / FOLDER, folder / "page.html"
    truth = report("simulate", "job", job, *SHAPE, "--place=9", "--pattern=spikes", "--severity=2")

    for path in job.iterdir():
        path.write_text(path.read_text().replace("node-0001", MACHINE))

    return job, page, truth, report("doctor", job, "--all-ranks", "--html", page)


def test_the_text_leads_with_the_verdict_and_cannot_steer_a_terminal(examined):
    job, _, _, answer = examined
    text = forefeed("doctor", job, "--all-ranks").stdout
    joined = " ".join(text.split())
    first = answer["findings"][0]

    assert joined.startswith(f"{answer['verdict']} Evidence: {first['evidence']} Time lost: ")
    assert FOLDER_SHOWN in joined and "\x1b" not in text
    assert all(len(line) <= 100 or len(line.split()) <= 2 for line in text.splitlines())
    assert answer["jobs"][0]["name"].endswith("é\x1b[2J\ufffd")


def test_the_page_shows_the_slow_rank_in_its_slow_steps_and_names_stay_text(examined, tmp_path):
    _, page, truth, answer = examined
    unshown = truth["steps"] - answer["jobs"][0]["steps"]

    with Browser(tmp_path) as browser:
        browser.emulate(340, 800, "dark")
        browser.get(page.as_uri())

        hottest = browser.execute_script(
            "const hot = [...document.querySelectorAll('.heat .shade-5, .heat .shade-6')];"
            "return [...Array(12 * 30).keys()].map((cell) => [Math.floor(cell / 30), cell % 30])"
            ".filter(([y, x]) => hot.some((one) => one.isPointInStroke(new DOMPoint(x + 0.5, y))))"
        )

        assert [step + unshown for rank, step in hottest if rank == 9] == truth["faulty_steps"]
        assert browser.texts(".heat text.suspect") == ["9"]
        assert browser.texts(".legend .suspect")[0] == "rank 9"

        assert browser.texts(".verdict")[0] == answer["verdict"]
        assert MACHINE in browser.texts("dd")
        assert FOLDER_SHOWN in browser.texts(".sources li")[0]
        assert browser.execute_script("return document.querySelector('img, b, script')") is None

        assert browser.execute_script("return document.documentElement.scrollWidth") <= 340
        assert browser.complaints() == []


@pytest.mark.parametrize("option", ["--topology", "--model"])
def test_the_page_replaces_no_input(tmp_path, option):
    given = tmp_path / "given"
    given.write_text("machine,switch\na,b\n")

    refusal = forefeed("doctor", tmp_path, option, given, "--html", given, code=1).stderr

    assert "would replace an input" in refusal
