"""Sites and evaluations in a node's file and options, as `forefeed serve --check` judges them."""

import os
import subprocess
from pathlib import Path

import pytest
from support.node import PROGRAM

MOUNT = "mounts: [{name: runs, url: 's3://bucket/runs'}]\n"
SITE = MOUNT + "sites: [{name: west, url: 's3://bucket/runs/copies'}]\n"


def check(*words, code=0):
    result = subprocess.run([PROGRAM, "serve", *words, "--check"], capture_output=True, text=True)

    assert result.returncode == code, result.stderr
    return result


def check_file(folder, text, code=0):
    (folder / "node.yaml").write_text(text)
    return check("--config", folder / "node.yaml", code=code)


def site(*entries):
    return MOUNT + "sites:\n" + "".join(f"  - {{{entry}}}\n" for entry in entries)


def evaluation(*entries):
    return SITE + "evaluations:\n" + "".join(f"  - {{{entry}}}\n" for entry in entries)


RUN = "run: 's3://runs/a', every: 1"


MISTAKES = [
    (site("url: /a"), 3, "this site has no name"),
    (site("name: 'a b', url: /a"), 3, "a site's name has 1 to 63"),
    (site("name: west, url: /a, bandwith: 1MB"), 3, "did you mean bandwidth?"),
    (site("name: west, url: /a, bandwidth: 1Gb"), 3, "1Gbit/s for bits"),
    (site("name: west, url: /a, size: 0"), 3, "size must be above 0"),
    (site("name: west, url: /a, connections: 65"), 3, "from 1 to 64"),
    (site("name: west, url: /a, poll: 2h"), 3, "poll must be from 10ms to 1h"),
    (site("name: west, url: /a, profile: other"), 3, "goes with an s3:// url"),
    (site("name: west, url: 'http://127.0.0.1:1'"), 3, "in that node's config"),
    (site("name: west, url: 's3://bucket'"), 3, "the mount runs lies within the site west"),
    (site("name: runs, url: /a"), 3, "a mount has that name"),
    (site("name: west, url: /a", "name: west, url: /b"), 4, "two sites named west"),
    (site("name: west, url: /a", "name: east, url: /a/b"), 4, "west and east overlap"),
    (site(*(f"name: site{n}, url: /a/{n}" for n in range(17))), 19, "more than 16 sites"),
    ("sites: [{name: west, url: /a}]", 1, "there is nothing to serve"),
    (MOUNT + f"evaluations: [{{{RUN}}}]", 2, "there is no site to copy to"),
    (evaluation("every: 1"), 4, "this evaluation has no run"),
    (evaluation("run: 's3://other/a', every: 1"), 4, "run: it lies under no mount"),
    (evaluation("run: 's3://runs/copies/a', every: 1"), 4, "lies within the site west"),
    (evaluation("run: 's3://runs', every: 1"), 4, "the site west lies within it"),
    (evaluation("run: 's3://runs/a'"), 4, "every"),
    (evaluation(RUN + ", site: wets"), 4, "no site wets; the node has west"),
    (evaluation(RUN + ", tensor: [model]"), 4, "did you mean tensors?"),
    (evaluation(RUN + ", tensors: model"), 4, "tensors must be a list"),
    (evaluation(RUN + ", steps: [1, 2k]"), 4, "steps takes whole numbers"),
    (evaluation(RUN + ", ttl: 7"), 4, "is not a duration"),
    (evaluation(RUN + ", priority: 11"), 4, "priority must be from 0 to 10"),
    (evaluation(RUN, "run: 's3://bucket/runs/a/', steps: [5]"), 5, "two evaluations at the site"),
]


@pytest.mark.parametrize(("text", "line", "cause"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_a_mistake_has_its_line(tmp_path, text, line, cause):
    message = check_file(tmp_path, text, code=1).stderr

    assert message.startswith(f"forefeed serve: {tmp_path}/node.yaml:{line}: ")
    assert cause in message


def test_a_check_shows_sites_with_their_mounts_and_makes_nothing(tmp_path):
    text = site(
        "name: eu, url: copies, size: 2TB, bandwidth: 1 Gbit/s",
        "name: west, url: 's3://bucket/runs/copies'",
    )
    text += f"evaluations: [{{{RUN}, site: west, hold: 0, merge: yes}}]\n"
    text += "keys: [{id: a, secret: b, mounts: [runs, eu-data]}]"
    result = check_file(tmp_path, text)

    assert result.stderr == ""
    assert result.stdout.splitlines()[2:] == [
        f"  s3://eu-data  is  {tmp_path}/copies  (read-only)",
        "  s3://west  is  s3://bucket/runs/copies  (read-only)",
        "",
        f"The site eu keeps copies of checkpoints in {tmp_path}/copies, up to 2.0 TB, "
        "at 125.0 MB/s at most",
        "",
        "The site west keeps copies of checkpoints in s3://bucket/runs/copies",
        "  of s3://bucket/runs/a",
    ]
    assert not (tmp_path / "copies").exists()


def test_a_site_must_suit_the_machine(tmp_path):
    def refusal(entry):
        return check_file(tmp_path, site(entry), code=1).stderr

    assert "node.yaml is a file" in refusal("name: west, url: node.yaml")
    assert '"typo", which is not in' in refusal("name: west, url: 's3://far', profile: typo")


def test_the_option_goes_with_urls_and_names_its_site():
    assert "--site goes with URLs" in check("--config", "a", "--site", "b", code=2).stderr
    assert "NAME=URL" in check("s3://one/data", "--site", "s3://two/data", code=2).stderr
    assert '"sites": ["west"]' in check("s3://one", "--site", "west=s3://two", "--json").stdout


def test_the_golden_file_is_read():
    golden = Path(__file__).parents[1] / "golden" / "site-v1" / "node.yaml"
    Path(os.environ["AWS_CONFIG_FILE"]).write_text("[profile other]\nregion = eu-north-1\n")

    output = check("--config", golden).stdout

    assert "s3://west/copies" in output and "s3://east/copies" in output
