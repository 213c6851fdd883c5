"""Help, usage errors, and the commands that look after a cache."""

import os
import pty
import re
import stat
import subprocess

import pytest

from support.paths import ROOT, WARPGUARD
from support.process import run, warpguard
from support.samples import STANDIN, add, as_json, cached, cubin, digest, load, sql, variants
from support.stored import write_parts
from support.toolkit import tool


def commands():
    listing = warpguard("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def test_each_command_has_help_with_examples_and_is_in_the_manual():
    manual = (ROOT / "docs" / "commands.md").read_text()
    assert len(commands()) == len(list((ROOT / "tools" / "commands").glob("*.c")))
    for command in commands():
        text = warpguard(command, "--help").stdout
        options, examples = text.split("Options:")[1].split("Examples:")
        assert f"$ warpguard {command}" in examples
        assert set(re.findall(r" (--[a-z-]+)", examples)) <= set(options.split())
        assert f"`{command}" in manual


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("warpguard ex", {"explain", "extract", "export"}),
        ("warpguard prune --o", {"--older-than", "--orphans"}),
        ("warpguard run --mode ", {"strict", "auto", "diagnostic"}),
        ("warpguard show ", None),
    ],
)
def test_bash_completion(line, expected):
    add(cubin())
    script = """source /usr/share/bash-completion/bash_completion; source "$1"
        COMP_LINE=$2 COMP_POINT=${#2}; read -ra COMP_WORDS <<<"$2"
        [[ $2 == *" " ]] && COMP_WORDS+=(""); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _warpguard warpguard; echo "${COMPREPLY[@]}" """
    path = {"PATH": f"{WARPGUARD.parent}:{os.environ['PATH']}"}
    result = run("bash", "-c", script, "bash", ROOT / "tools" / "completion.bash", line, env=path)
    assert set(result.stdout.split()) == (expected or {digest(cubin())[:12]})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Usage"),
        ("frobnicate", "unknown command"),
        ("inspect", "expected FILE..."),
        ("inspect --mode auto x", "unknown option --mode"),
        ("inspect --arch hopper x", "not `hopper`"),
        ("inspect --jobs 0 x", "not `0`"),
        ("inspect --profile half x", "not `half`"),
        ("inspect x --arch", "needs an argument"),
        ("run --mode strict --mode auto true", "given twice"),
        ("extract abcd", "--output FILE is required"),
        ("show abcd ef01", "unexpected argument"),
        ("add", "expected FILE..."),
        ("remove", "expected DIGEST..."),
        ("prune --older-than soon", "not `soon`"),
        ("config edit", "config show"),
    ],
)
def test_usage_errors_name_their_cause(arguments, cause):
    assert cause in warpguard(*arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    ["list", "show 0000", "explain 0000", "stats", "verify", "report", "doctor", "inspect none"],
)
@pytest.mark.parametrize("populated", [False, True])
def test_json_gives_one_document_and_the_same_status(arguments, populated):
    if populated:
        add(cubin())
    env = {"WARPGUARD_DRIVER": "/nonexistent"}
    status = warpguard(*arguments.split(), status=None, env=env).returncode
    assert as_json(*arguments.split(), status=status, env=env)["version"] == 1


def test_a_failed_write_of_the_output_is_a_failure():
    add(cubin())
    assert "cannot write" in run("sh", "-c", '"$0" list >/dev/full', WARPGUARD, status=3).stderr


def test_progress_shows_only_on_a_terminal():
    assert add(cubin()).stderr == ""
    ours, theirs = pty.openpty()
    command = [WARPGUARD, "inspect", "--arch", "sm_90", cubin()]
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    os.close(theirs)
    assert os.read(ours, 4096).startswith(b"\rscanning files 0/1")
    os.close(ours)


def test_list_show_and_stats_agree(tmp_path):
    add(cubin(), cubin("-DNO_SURFACE"))
    (entry,) = as_json("list", digest(cubin())[:8])["entries"]
    assert (entry["source"], entry["arch"], entry["protected_count"]) == (str(cubin()), "sm_90", 4)
    assert "dispatch(int*)" in warpguard("show", digest(cubin())).stdout
    stats = as_json("stats")
    assert (stats["entry_count"], stats["patched_count"], stats["archs"]) == (2, 1, {"sm_90": 2})

    load(tmp_path, cubin(), *variants(tmp_path, 2))
    log = as_json("stats", tmp_path / "load.jsonl")
    assert (log["load_count"], log["reasons"]) == (1, {"entry-missing": 2})


def test_an_ambiguous_prefix_is_refused(tmp_path):
    by_prefix = {}
    for module in variants(tmp_path / "in", 1000):
        by_prefix.setdefault(digest(module)[:4], []).append(module)
    prefix, twins = max(by_prefix.items(), key=lambda item: len(item[1]))
    add(*twins)
    assert "give more digits" in warpguard("remove", prefix, status=2).stderr
    assert len(cached()) == len(twins)


def test_explain_says_why_a_lookup_missed(tmp_path):
    def explained(*arguments):
        return warpguard("explain", *arguments, status=1).stdout

    assert "[cache-missing]" in explained(digest(cubin()))
    add("--profile", "forward", cubin())
    assert "not for the profile `full`" in explained(digest(cubin()))
    assert "warpguard add" in explained("--arch", "sm_90", *variants(tmp_path, 1))
    add(cubin())
    assert "is admitted" in warpguard("explain", "--arch", "sm_90", cubin()).stdout


def test_remove_takes_all_that_is_named_or_nothing(tmp_path):
    first, second, third = map(digest, modules := variants(tmp_path, 3))
    add(*modules)
    warpguard("remove", first, "0" * 64, status=1)
    assert "Would remove 1 entry" in warpguard("remove", "-n", first, first[:8]).stdout
    assert cached() == {first, second, third}
    warpguard("remove", first)
    warpguard("remove", "--source", "module*2.cubin")
    assert cached() == {second}


def test_prune_takes_only_what_is_useless_or_asked_for(tmp_path, cache):
    kept, orphan, damaged = map(digest, modules := variants(tmp_path, 3))
    add(*modules)
    modules[1].unlink()
    write_parts(cache, damaged, original=b"\0")

    def pruned(*flags):
        return {entry["digest"]: entry["why"] for entry in as_json("prune", *flags)["entries"]}

    assert pruned("--dry-run", "--orphans") == {orphan: "orphan", damaged: "part-tampered"}
    assert pruned("--older-than", 1) == {damaged: "part-tampered"}
    assert pruned("--orphans") == {orphan: "orphan"}
    assert cached() == {kept}


def test_prune_does_not_empty_a_cache_over_the_wrong_key(tmp_path, cache):
    add(cubin())
    add("--cache", tmp_path / "other", cubin())
    (tmp_path / "other" / "key").replace(cache / "key")
    warpguard("prune", status=5)
    assert sql(cache, "SELECT count(*) FROM entries") == [(1,)]


def test_rotation_keeps_entries_and_retires_old_copies(tmp_path, cache):
    add(cubin())
    (cache / "key").chmod(0o640)
    old_key, old_database = (cache / "key").read_bytes(), (cache / "cache.db").read_bytes()
    assert as_json("rotate-key")["resealed_count"] == 1
    assert old_key[-32:] not in (cache / "key").read_bytes()
    assert stat.S_IMODE((cache / "key").stat().st_mode) == 0o640
    assert load(tmp_path, cubin()).status == 0
    (cache / "cache.db").write_bytes(old_database)
    assert load(tmp_path, cubin()).reasons == ["entry-foreign"]


def test_rotation_does_not_bless_a_forged_entry(tmp_path, cache):
    add(cubin())
    sql(cache, "UPDATE entries SET tag = zeroblob(32)")
    assert as_json("rotate-key", status=1)["skipped_count"] == 1
    assert load(tmp_path, cubin()).received == []


def doctor(**env):
    return {check["name"]: check for check in as_json("doctor", env=env, status=1)["checks"]}


def test_doctor_says_plainly_that_there_is_no_gpu():
    checks = doctor(WARPGUARD_DRIVER="/nonexistent")
    assert "no GPU, so no kernel ran" in checks["gpu"]["detail"]
    assert (checks["shim"]["result"], checks["cache"]["result"]) == ("ok", "warning")


def test_doctor_is_not_fooled_by_a_driver_that_runs_nothing():
    checks = doctor(WARPGUARD_DRIVER=STANDIN, STANDIN_PTXAS=tool("ptxas"))
    assert "control run gave a wrong result" in checks["gpu"]["detail"]


def test_doctor_reports_a_bad_config_and_an_open_key(cache):
    add(cubin())
    (cache / "key").chmod(0o644)
    assert doctor(WARPGUARD_DRIVER="/nonexistent")["cache"]["fault"]["reason"] == "key-exposed"
    assert doctor(WARPGUARD_MODE="lax")["config"]["fault"]["reason"] == "bad-config"


@pytest.mark.parametrize("arch", ["75", "80", "86", "89", "90", "100", "120"])
def test_doctors_kernel_can_be_protected(arch, tmp_path):
    module = tmp_path / "self_test.cubin"
    run(tool("ptxas"), f"-arch=sm_{arch}", ROOT / "tools" / "self_test.ptx", "-o", module)
    result = as_json("add", "--arch", arch, module)
    assert (result["protected_count"], result["gap_count"]) == (3, 0)
    assert as_json("add", "--arch", arch, "--bounds", "writes", module)["gap_count"] == 0
