"""The log never harms a program, and its readers take what real logs look like."""

import json
import os
import resource
import subprocess

import pytest

from support.paths import WARPGUARD
from support.process import warpguard
from support.samples import LOADER, STANDIN, add, as_json, cached, cubin, digest, load, read_lines

EVENT = '{"version":1,"time":"2026-01-01T00:00:00.000Z","pid":1,"event":"load"}\n'


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    monkeypatch.setenv("WARPGUARD_DRIVER", str(STANDIN))


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_size_limit_ends_the_log_and_not_the_program(tmp_path):
    add(cubin())
    log = tmp_path / "log"
    log.write_text(EVENT * 1400)
    limit = limit_files(log.stat().st_size + 100)
    result = warpguard("run", "--log", log, LOADER, 5, cubin(), preexec_fn=limit)
    assert result.stderr.count("cannot write the log") == 1
    assert "5 modules admitted" in result.stderr

    # The limit cut a line in half, and the next writer starts a new one.
    warpguard("run", "--log", log, LOADER, 1, cubin())
    assert [json.loads(line)["event"] for line in log.read_text().splitlines()[1401:]] == [
        "load",
        "exit",
    ]


def test_a_size_limit_on_a_kept_module_is_survived(tmp_path):
    (tmp_path / "large").write_bytes(cubin("-G").read_bytes())
    size = (tmp_path / "large").stat().st_size
    limited = "prlimit", f"--fsize={size - 1}", LOADER, 1, tmp_path / "large"
    result = warpguard("run", "--mode", "diagnostic", "--log", tmp_path / "log", *limited)
    assert "no copy was kept" in result.stderr


@pytest.mark.parametrize("reader", ["absent", "stalled"])
def test_a_fifo_never_holds_a_load(reader, tmp_path):
    add(cubin())
    os.mkfifo(tmp_path / "fifo")
    held = [os.open(tmp_path / "fifo", os.O_RDWR)] if reader == "stalled" else []
    result = warpguard("run", "--log", tmp_path / "fifo", LOADER, 300, cubin(), timeout=60)
    assert "300 modules admitted" in result.stderr
    assert result.stderr.count("the log") == 1
    for descriptor in held:
        assert json.loads(os.read(descriptor, 4096).splitlines()[0])["event"] == "load"
        os.close(descriptor)


@pytest.mark.parametrize("half", [EVENT[:1], EVENT[:7], EVENT[:30], EVENT[:-2], "\0" * 99 + "x"])
def test_half_a_line_hides_no_later_event(half, tmp_path):
    (tmp_path / "log").write_text((half + EVENT) * 9)
    assert as_json("stats", tmp_path / "log", status=3)["load_count"] == 9


def test_the_hole_that_rotation_leaves_is_skipped(tmp_path):
    (tmp_path / "log").write_text("\0" * (3 << 20) + EVENT)
    assert as_json("stats", tmp_path / "log")["load_count"] == 1


def test_what_is_no_log_is_given_up_on(tmp_path):
    (tmp_path / "log").write_text("text\n" * 100)
    assert "not reading past line 5" in warpguard("stats", tmp_path / "log", status=3).stderr
    assert "neither a file nor a pipe" in warpguard("stats", "/dev/zero", status=3).stderr


def test_a_reader_survives_truncation(tmp_path):
    """The reader is held in the middle of the file, by complaints that nobody takes from it."""
    log = tmp_path / "log"
    log.write_text((EVENT + EVENT[:30] + "\n") * 20000)
    command = [WARPGUARD, "stats", "--json", log]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as reader:
        reader.stderr.readline()
        log.write_text("")
        assert 0 < len(reader.stderr.readlines()) < 19999
    assert reader.returncode == 3


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_readers_take_a_pipe(name, tmp_path):
    load(tmp_path, cubin(), flags=["--mode", "diagnostic"])
    text = (tmp_path / "load.jsonl").read_text()
    assert as_json("stats", name, input=text)["finding_count"] == 1
    assert digest(cubin())[:12] in warpguard("report", name, input=text).stdout
    warpguard("add", "--from-log", name, input=text, cwd=tmp_path)
    assert cached() == {digest(cubin())}


def test_a_name_cannot_turn_the_text_around(tmp_path):
    module = tmp_path / "a\u202enibuc\u2066"
    module.write_bytes(cubin().read_bytes())
    shown = load(tmp_path, module).stderr + read_lines(tmp_path / "load.jsonl")[0]["source"]
    assert "a???nibuc???" in shown
    assert shown.isascii()
