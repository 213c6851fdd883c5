"""The HTML report, and reading logs."""

import json
from html.parser import HTMLParser

import pytest

from support.process import warpguard
from support.samples import add, as_json, cubin, digest, load, variants

HOSTILE = '<img src=x onerror="a()">&\x1b[2J\n'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.rows = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if self.lasttag == "td" and data.strip():
            self.rows[-1].append(data)


def write_log(path, *events):
    path.write_text("".join(json.dumps({"version": 1} | event) + "\n" for event in events))
    return path


def test_a_cache_report_has_coverage_by_library_and_gaps(tmp_path):
    add("--profile", "backward", cubin())
    warpguard("report", "--profile", "backward", "-o", tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    rows = Page(text).rows
    assert ["sample.cubin", "1", "0", "3", "1"] in rows
    assert any(
        row[1:4] == [digest(cubin())[:12], "indirect-call", "dispatch(int*)"] for row in rows
    )
    assert 'class="protected" style="width:75.00%"' in text


def test_a_log_report_covers_what_was_loaded_with_or_without_the_cache(tmp_path):
    unused, missing = variants(tmp_path, 2)
    add(cubin(), unused)
    load(tmp_path, cubin(), cubin(), missing, missing)
    for flags in [], ["--cache", tmp_path / "elsewhere"]:
        report = as_json("report", *flags, tmp_path / "load.jsonl")
        (library,) = report["libraries"]
        assert (library["source"], library["protected_count"]) == (str(cubin()), 4)
        (refusal,) = report["log"]["refusals"]
        assert (refusal["digest"], refusal["count"]) == (digest(missing), 2)


def test_a_log_report_has_the_gaps_that_caused_a_refusal(tmp_path):
    add("--profile", "backward", cubin())
    assert load(tmp_path, cubin(), flags=["--profile", "backward"]).reasons == ["gap"]
    (gap,) = as_json("report", "--profile", "backward", tmp_path / "load.jsonl")["gaps"]
    assert gap["digest"] == digest(cubin())


def test_output_goes_through_a_link_or_a_pipe(tmp_path):
    add(cubin())
    (tmp_path / "link").symlink_to("target")
    warpguard("report", "-o", tmp_path / "link")
    assert (tmp_path / "target").read_text() == warpguard("report", "-o", "/proc/self/fd/1").stdout
    assert "No space" in warpguard("report", "-o", "/dev/full", status=3).stderr


def test_names_stay_text_in_the_page(tmp_path):
    fields = "kernel", "function", "line", "target", "digest", "source", "message", "reason"
    events = [{"event": name} | dict.fromkeys(fields, HOSTILE) for name in ("violation", "refusal")]
    log = write_log(tmp_path / "log", *events, {"event": "load", "source": HOSTILE})
    text = warpguard("report", log).stdout
    page = Page(text)
    assert page.tags.isdisjoint({"img", "script", "link", "a"})
    assert page.attributes.isdisjoint({"src", "href", "onerror"})
    assert any('<img src=x onerror="a()">&?[2J?' in row for row in page.rows)
    assert "\x1b" not in text + warpguard("stats", log).stdout


def test_names_stay_text_on_the_terminal(tmp_path):
    module = tmp_path / "evil\x1b[2J\nname"
    module.write_bytes(cubin().read_bytes().replace(b"_Z8dispatchPi", b"\x1b[2J\n\xff\x9bevil!!"))
    flags = "--profile", "backward"
    results = [add(*flags, module), warpguard("list"), warpguard("show", *flags, digest(module))]
    results.append(warpguard("inspect", "--arch", "90", *flags, module))
    text = "".join(result.stdout + result.stderr for result in results)
    assert "evil?[2J?name" in text
    assert "evil!!" in text
    assert all(character == "\n" or character.isprintable() for character in text)
    assert "\\x" not in text


def test_a_torn_line_is_named_and_the_rest_is_read(tmp_path):
    log = write_log(tmp_path / "log", {"event": "violation", "kernel": "k"})
    log.write_text("\ufeff" + log.read_text() + '{"version": 1, "ev\r\n\r\n' + log.read_text())
    assert as_json("stats", log, status=3)["violation_count"] == 2
    result = warpguard("report", log, status=3)
    assert f"{log}:2: " in result.stderr
    assert "could not be read" in result.stdout


@pytest.mark.parametrize("command", [["stats"], ["report"], ["add", "--from-log"]])
def test_a_newer_log_gets_a_clear_message(command, tmp_path):
    log = write_log(tmp_path / "log", {"version": 2, "event": "load"})
    assert "has format 2" in warpguard(*command, log, status=3).stderr
