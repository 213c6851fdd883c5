"""`on_gap`, and the rules that name a library or a kind of gap."""

import shutil

import pytest
from shim.bench import Bench, original, private_param

from support.paths import WARPGUARD
from support.process import warpguard
from support.samples import add, as_json, configure, cubin, digest, load, read_lines

# This profile leaves the sample's indirect call out, and protects its returns.
BACKWARD = "--profile", "backward"
RECORD = *BACKWARD, "--on-gap", "record"


def patched_digest(folder, module):
    warpguard("extract", *BACKWARD, digest(module), "-o", folder / "patched")
    return digest(folder / "patched")


@pytest.mark.parametrize("way", ["flag", "variable", "file"])
@pytest.mark.parametrize("mode", ["strict", "auto"])
def test_record_loads_the_patched_module_and_says_so(mode, way, tmp_path):
    if mode == "strict":
        add(*BACKWARD, cubin())
    flags = {"flag": RECORD[2:], "file": configure(tmp_path, "on_gap = record")}.get(way, ())
    env = {"WARPGUARD_ON_GAP": "record" if way == "variable" else "refuse" * (way == "flag")}
    result = load(tmp_path, cubin(), flags=["-q", "--mode", mode, *BACKWARD, *flags], env=env)
    assert (result.status, result.received) == (0, [patched_digest(tmp_path, cubin())])
    assert f"admitted module {digest(cubin())}" in result.stderr
    assert "0 refusals, 1 finding, 0 violations" in result.stderr
    finding, loaded = read_lines(tmp_path / "load.jsonl")[:2]
    assert (finding["event"], finding["reason"], finding["mode"]) == ("finding", "gap", mode)
    assert (loaded["event"], loaded["gaps"]) == ("load", 1)


def test_under_record_the_checks_are_told_to_trap(tmp_path):
    def scenario(cuda, path):
        cuda.start()
        assert cuda.launch(cuda.function(path)) == 0

    bench = Bench(tmp_path)
    bench.plant(gaps=1)
    bench.play(scenario, original(), before=[WARPGUARD, "run", "--on-gap", "record", "--"])
    assert [private_param(launch).mode for launch in bench.launches()] == [0]


def test_record_relaxes_nothing_else(tmp_path):
    assert load(tmp_path, cubin(), flags=RECORD)[2:] == (["cache-missing"], [])
    Bench(tmp_path).plant(gaps=1, inexact=1)
    exact = configure(tmp_path, "require_exact_returns = true\non_gap = record")
    assert load(tmp_path, original(), flags=exact)[2:] == (["inexact-return"], [])


def test_the_commands_agree_with_the_shim_about_record(tmp_path):
    add(*BACKWARD, cubin())
    (site,) = as_json("explain", *RECORD, digest(cubin()))["modules"][0]["sites"]
    assert (site["accepted"], site["recorded"], site["reason_name"]) == (False, True, "profile")
    assert "[profile]" in warpguard("explain", *BACKWARD, digest(cubin()), status=1).stdout
    record = configure(tmp_path, "on_gap = record")
    assert as_json("inspect", *BACKWARD, *record, "--fail-on-gap", cubin())["gap_count"] == 1


@pytest.mark.parametrize(
    ("rule", "accepted"),
    [
        ("accept_gap_reason = profile", True),
        ("accept_gap_reason = no-target", False),
        ("accept_gap_in = libvendor.so*", True),
        ("accept_gap_in = {folder}/*", True),
        ("accept_gap_in = */libvendor.so.2", True),
        ("accept_gap_in = libvendor.so", False),
        ("accept_gap_in = /elsewhere/libvendor.so.2", False),
    ],
)
def test_a_rule_names_a_library_or_a_reason(rule, accepted, tmp_path):
    library = shutil.copy(cubin(), tmp_path / "libvendor.so.2")
    rule = rule.format(folder=tmp_path)
    flags = *BACKWARD, *configure(tmp_path, rule)
    add(*BACKWARD, cubin())
    add(*BACKWARD, library)
    result = load(tmp_path, cubin(), flags=flags)
    assert (result.status, result.reasons) == ((0, []) if accepted else (1, ["gap"]))
    explained = as_json("explain", *flags, digest(cubin()), status=result.status)
    (site,) = explained["modules"][0]["sites"]
    assert (site["accepted"], site["rule"] == rule) == (accepted, accepted)


def test_a_library_rule_holds_for_an_entry_made_at_run_time(tmp_path):
    (tmp_path / "link").symlink_to(shutil.copy(cubin(), tmp_path / "libvendor.so.2"))
    flags = "--mode", "auto", *BACKWARD, *configure(tmp_path, "accept_gap_in = libvendor.so*")
    assert load(tmp_path, tmp_path / "link", flags=flags).status == 0
    assert load(tmp_path, cubin(), flags=flags).reasons == ["gap"]


def test_a_reason_rule_accepts_only_the_gaps_of_its_kind(tmp_path):
    """An unknown architecture is a gap of another kind, in the same profile."""
    content = bytearray(cubin().read_bytes())
    content[0x31] = 99
    (tmp_path / "future.cubin").write_bytes(content)
    warpguard("add", "--arch", "all", *BACKWARD, cubin(), tmp_path / "future.cubin")
    for name, module in ("profile", cubin()), ("unknown-arch", tmp_path / "future.cubin"):
        flags = *BACKWARD, *configure(tmp_path, f"accept_gap_reason = {name}")
        for other in cubin(), tmp_path / "future.cubin":
            warpguard("explain", *flags, digest(other), status=int(other != module))
