"""A node's file and options, as `forefeed serve --check` judges them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.command import forefeed, report
from support.node import PROGRAM
from support.programs import missing

REPOSITORY = Path(__file__).parents[2]
MOUNT = "mounts: [{name: data, url: 's3://bucket/prefix'}]\n"
SECRET = "hunter2xyz"


def write(folder: Path, text: str | bytes) -> Path:
    path = folder / "node.yaml"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def refusal(path: Path) -> str:
    words = [PROGRAM, "serve", "--config", path, "--check"]
    result = subprocess.run(words, capture_output=True, text=True)

    assert result.returncode == 1, result.stderr
    return result.stderr


def with_key(text: str) -> str:
    return f"{MOUNT}keys:\n  - {text}\n"


MISTAKES = [
    (MOUNT + "lisen: 127.0.0.1:1", 2, "no setting lisen; did you mean listen?"),
    (MOUNT + "cache:\n  dir: a\n  sise: 1GB", 4, "did you mean size?"),
    (MOUNT + "cache: {size: plenty}", 2, 'size: "plenty" is not a size'),
    (MOUNT + "cache: {dir: 's3://b'}", 2, "dir must be a path on this machine"),
    (MOUNT + "cache: 5GB", 2, "it takes dir, size, memory, tiers"),
    (MOUNT + "log: {level: warnign}", 2, "did you mean warning?"),
    (MOUNT + "limits: {connections: 0}", 2, "from 1 to 65536"),
    (MOUNT + "limits: {idle: 60}", 2, "is not a duration"),
    (MOUNT + "transforms: {wokers: 1}", 2, "did you mean workers?"),
    (MOUNT + "transforms:\n  cpu: 80%\n  workers: 1025", 4, "workers must be from 0 to 1024"),
    (MOUNT + "transforms: {cpu: 200%}", 2, "at most 100%"),
    (MOUNT + "transforms: {timeout: 99ms}", 2, "timeout must be from 100ms to 1h"),
    (MOUNT + "transforms: {memory: 512}", 2, "at least 16MB"),
    (MOUNT + "listen: 127.0.0.1:70000", 2, "a port up to 65535"),
    (MOUNT + "listen: 1\n\nlisten: 2", 4, "given twice, first on line 2"),
    (MOUNT + "version: 2\nnovelty: 1", 2, "reads only version 1"),
    (MOUNT + "cluster: {name: east}", 2, "the cluster has no secret or secret_file"),
    (MOUNT + "tls: {}", 2, "both a certificate and a key"),
    (MOUNT + "tls: {certificate: node.yaml, key: node.yaml}", 2, "no certificate in PEM form"),
    (MOUNT + "---\nlisten: 1", 3, "a second document"),
    ("", 1, "there is nothing to serve"),
    ("mounts:\n\t- name: data", 2, "indented with a tab"),
    ("listen:\u00a0127.0.0.1\n" + MOUNT, 1, "has a no-break space"),
    ("mounts:\n  name: data", 1, "mounts must be a list"),
    ("mounts:\n  - name: data", 2, "this mount has no url"),
    ("mounts:\n  - url: /a\n    name: My_Data", 3, "for My_Data, write my-data"),
    ("mounts:\n  - {name: data, url: /a}\n  - {name: data, url: /b}", 3, "two mounts named data"),
    ("mounts:\n  - {name: data, url: 'gs://a'}", 2, "not a known kind of URL"),
    ("mounts:\n  - {name: data, url: /a, writes: bak}", 2, "did you mean back?"),
    ("mounts:\n  - {name: data, url: /a, writes: back, read_only: yes}", 2, "has no writes"),
    ("mounts:\n  - {name: data, url: 'http://a/b', writes: back}", 2, "has no writes"),
    (MOUNT.encode() + b"# caf\xe9\n", 2, "save the file as UTF-8"),
    (
        with_key(f"{{id: a, secret: {SECRET}, mounts: [dat]}}"),
        3,
        "no mount dat; did you mean data?",
    ),
    (with_key(f"{{id: a, secret: {SECRET}}}\n  - {{id: a, secret: b}}"), 4, "two keys with the id"),
    (with_key(f"{{id: a, secert: {SECRET}}}"), 3, "did you mean secret?"),
    (with_key(f"{{id: a, secret:{SECRET}}}"), 3, "a space follows each colon"),
    (with_key(f"{{id: a, secret: ab,{SECRET}}}"), 3, "text with a comma goes in quotes"),
    (with_key(f"{{id: a, secret: *{SECRET}}}"), 3, "goes in quotes"),
    (with_key(f"{{id: a, secret: &{SECRET} }}"), 3, "secret is empty"),
    (with_key(f"{{id: a, secret: !{SECRET} b}}"), 3, "goes in quotes"),
    (with_key(f"{{id: 'a:{SECRET}', secret: b}}"), 3, "a key's id has"),
    (with_key(f"{{id: a, secret_file: {SECRET}}}"), 3, "No such file"),
    (with_key(f"{{id: a, secret: {SECRET}, secret_file: b}}"), 3, "but not both"),
    (with_key(f"a:{SECRET}"), 3, "a key must be settings"),
    (with_key(f"id: a\n    secret: {SECRET}\n      read_only"), 4, "runs on into the next line"),
    (with_key(f'id: a\n    secret: "{SECRET}'), 5, "that began on line 4"),
    (MOUNT + "x-deep: " + "[" * 10_000, 2, "nested more than 16 deep"),
    (MOUNT + "x-loop: &a [*a]", 2, "has no anchor"),
    (MOUNT + "x-long: " + "a" * 5000, 2, "longer than 4096 bytes"),
]


@pytest.mark.parametrize(("text", "line", "cause"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_a_mistake_has_its_line_and_no_secret(tmp_path, text, line, cause):
    path = write(tmp_path, text)
    message = refusal(path)

    assert message.startswith(f"forefeed serve: {path}:{line}: ")
    assert cause in message
    assert SECRET not in message


def test_aliases_cannot_blow_up(tmp_path):
    levels = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]

    assert "more than 100000 values" in refusal(write(tmp_path, "\n".join(["x: &a0 1", *levels])))


def test_a_file_that_is_too_large_or_missing_is_refused(tmp_path):
    assert "larger than 1 MiB" in refusal(write(tmp_path, MOUNT + "# padding\n" * 110_000))
    assert "absent.yaml: No such file" in refusal(tmp_path / "absent.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_golden_file_is_read_however_it_was_saved(tmp_path, certificate, encoding):
    text = (REPOSITORY / "tests/golden/node-v1.yaml").read_text()
    path = write(tmp_path, text.replace("\n", "\r\n").encode(encoding))
    shutil.copy(certificate.public, tmp_path / "node.crt")
    shutil.copy(certificate.private, tmp_path / "node.key")
    (tmp_path / "viewer.secret").write_bytes(f"{SECRET}\r\n".encode(encoding))
    (tmp_path / "files").mkdir()

    result = forefeed("serve", "--config", path, "--check")

    assert result.stderr == ""
    assert result.stdout.splitlines()[1:] == [
        "  s3://data  is  s3://bucket/prefix  (read-only)",
        "  s3://runs  is  webhdfs://namenode:9870/runs  (writes back)",
        f"  s3://local  is  {tmp_path}/files  (writes through)",
        "  s3://web  is  https://example.org/pictures  (read-only; anyone may read)",
    ]


def test_anchors_share_settings(tmp_path):
    text = """
        x-usual: &usual {writes: back, anonymous: true}
        mounts:
          - {<<: *usual, name: one, url: "s3://one"}
          - {writes: none, <<: [*usual], name: two, url: "s3://two"}
    """
    lines = forefeed("serve", "--config", write(tmp_path, text), "--check").stdout.splitlines()

    assert lines[1].endswith("(writes back; anyone may read)")
    assert lines[2].endswith("(read-only; anyone may read)")


def test_mounts_are_named_after_their_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ["My Pictures (2)", "year=2024", "v1"]:
        (tmp_path / folder).mkdir()

    names = {
        "s3://whole.bucket/": "whole.bucket",
        "s3://bucket/sets/Image_Net": "image-net",
        "s3://bucket/day=7": "day-7",
        "https://user:word@example.org/files?token=a/b": "files",
        "My Pictures (2)": "my-pictures-2",
        "year=2024": "year-2024",
        "v1": "v1-data",
        "chosen=s3://bucket/a": "chosen",
    }

    assert report("serve", *names, "--check")["mounts"] == list(names.values())
    assert not Path(os.environ["XDG_STATE_HOME"]).exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "either URLs to serve or --config"),
        (["s3://one", "--config", "a"], "either URLs to serve or --config"),
        (["--config", "a", "--anonymous"], "--anonymous goes with URLs"),
        (["s3://one", "--read-only", "--write-back"], "exclude each other"),
        (["s3://one/data", "s3://two/data"], "choose names with NAME=URL"),
        (["s3://one", "--listen", "::1:80"], "[IPv6]:PORT"),
        (["s3://one", "--fresh-for", "soon"], "is not a duration"),
    ],
)
def test_wrong_usage(words, cause):
    assert cause in forefeed("serve", *words, "--check", code=2).stderr


@pytest.mark.parametrize("listen", ["127.0.0.1", "localhost", "0.0.0.0"])
def test_the_node_is_not_its_own_origin(dead_endpoint, listen):
    words = ["--check", "--listen", f"{listen}:{dead_endpoint.rpartition(':')[2]}"]

    for url in ["s3://bucket", f"{dead_endpoint}/files"]:
        assert "this node's own address" in forefeed("serve", url, *words, code=1).stderr


def test_risks_are_pointed_out(tmp_path):
    text = "listen: 0.0.0.0\nkeys: [{id: a, secret: b}]\n"
    text += "mounts: [{name: here, url: .}, {name: typo, url: absent}]"
    warnings = forefeed("serve", "--config", write(tmp_path, text), "--check").stderr

    assert "0.0.0.0:9400 without TLS" in warnings
    assert "can read the keys" in warnings
    assert f"has no folder at {tmp_path}/absent" in warnings
    assert "--config" in forefeed("serve", tmp_path / "node.yaml", "--check", code=1).stderr


def test_what_a_mounted_folder_would_give_away_is_pointed_out(tmp_path):
    served = tmp_path / "served"
    served.mkdir()
    (served / "secret").write_text("change-me")

    text = "keys: [{id: a, secret_file: served/secret}]\n"
    text += "cache: {dir: served/cache}\nbuffer_dir: served\n"
    text += "mounts: [{name: here, url: served}, {name: other, url: 's3://bucket'}]"
    warnings = forefeed("serve", "--config", write(tmp_path, text), "--check").stderr

    assert re.findall(r"holds (\S+),", warnings) == [
        f"{served}/secret",
        f"{served}/cache",
        f"{served}",
    ]


def test_the_files_to_deploy_are_valid(tmp_path):
    assert report("serve", "--config", REPOSITORY / "deploy/node.yaml", "--check")["ok"]

    analyser = shutil.which("systemd-analyze") or missing("systemd-analyze")
    unit = tmp_path / "forefeed.service"
    text = (REPOSITORY / "deploy/forefeed.service").read_text()
    unit.write_text(re.sub(r"=\S*bin/(forefeed|kill)", "=/bin/true", text))

    result = subprocess.run([analyser, "verify", unit], capture_output=True, text=True)

    assert result.returncode == 0
    assert "forefeed.service" not in result.stderr
