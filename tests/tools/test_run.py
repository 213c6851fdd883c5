"""`warpguard run` as a launcher."""

import shutil
import sys

import pytest

from support.paths import WARPGUARD
from support.process import run, warpguard
from support.samples import LOADER, STANDIN, add, configure, cubin, digest, load, with_own_mounts


def test_the_programs_status_and_streams_pass_through():
    result = warpguard("run", "sh", "-c", "cat; echo oops >&2; exit 42", input="hello", status=42)
    assert result.stdout == "hello"
    assert result.stderr.startswith("oops\n")


def test_it_says_when_the_shim_was_never_used():
    assert "nothing was protected" in warpguard("run", "--quiet", "--", "true").stderr


def test_a_refusal_that_the_program_ignores_still_fails_the_run(tmp_path):
    result = load(tmp_path, cubin())
    assert result.status == 1
    assert result.stderr.splitlines()[-1] == (
        "warpguard: strict mode: 0 modules admitted (0 patched), 0 launches, 1 refusal, "
        "0 violations"
    )
    assert load(tmp_path, cubin(), flags=["--mode", "diagnostic"]).status == 0


def test_quiet_hides_only_a_clean_summary(tmp_path):
    assert "1 refusal" in load(tmp_path, cubin(), flags=["-q"]).stderr
    add(cubin())
    assert load(tmp_path, cubin(), flags=["-q"]).stderr == ""


def test_relative_settings_survive_a_change_of_folder(tmp_path):
    add("--cache", "relative", cubin(), cwd=tmp_path)
    configure(tmp_path, f"driver = {STANDIN}\n")
    flags = "--cache", "relative", "--config", "test.conf", "--log", "run.jsonl"
    warpguard("run", *flags, "env", "-C", "/", LOADER, 1, cubin(), cwd=tmp_path)
    assert '"load"' in (tmp_path / "run.jsonl").read_text()


def test_nothing_starts_without_a_shim_or_a_valid_config(tmp_path):
    program = "touch", tmp_path / "started"
    (tmp_path / "bin").mkdir()
    lone = shutil.copy(WARPGUARD, tmp_path / "bin")
    assert "[no-shim]" in run(lone, "run", *program, status=7).stderr
    warpguard("run", *configure(tmp_path, "mode = lax"), *program, status=4)
    assert not (tmp_path / "started").exists()


def test_a_missing_program_is_named():
    assert "cannot start no-such-program" in warpguard("run", "no-such-program", status=8).stderr


def test_the_shim_can_be_required(tmp_path):
    assert "[shim-unused]" in warpguard("run", "--require-shim", "true", status=1).stderr
    warpguard("run", *configure(tmp_path, "require_shim = true"), "sh", "-c", "exit 9", status=9)
    add(cubin())
    assert load(tmp_path, cubin(), flags=["--require-shim"]).status == 0


def job(*words, status):
    """`words` are flags, `--`, and the start of a command that ends in loading the sample."""
    env = {"WARPGUARD_DRIVER": STANDIN}
    return warpguard("run", *words, LOADER, 1, cubin(), status=status, env=env).stderr


def test_no_variable_of_the_job_overrides_a_flag(tmp_path):
    assert "1 refusal" in job("--mode", "strict", "env", "WARPGUARD_MODE=diagnostic", status=1)
    (tmp_path / "lax.conf").write_text(f"admit_unmodified = {digest(cubin())}")
    lax = "env", f"WARPGUARD_CONFIG={tmp_path}/lax.conf"
    assert "1 refusal" in job(*configure(tmp_path, ""), *lax, status=1)
    assert "1 module admitted" in job(*lax, status=0)


def test_the_summary_says_when_a_job_overrides_a_default():
    assert job("-q", "env", "WARPGUARD_MODE=diagnostic", status=0).endswith(
        "0 refusals, 1 finding, 0 violations; "
        "1 process ran in diagnostic mode, which stops nothing\n"
    )


def test_a_launcher_inside_a_job_reports_to_the_one_above():
    inner = "sh", "-c", '"$@"; exit 0', "sh", WARPGUARD, "run"
    assert job(*inner, status=1).count("1 refusal") == 2


def test_a_refusal_in_a_background_child_counts():
    assert "1 refusal" in job("sh", "-c", '(sleep 0.3; "$@") &', "sh", status=1)


def test_a_refusal_behind_closed_descriptors_or_in_other_namespaces_counts():
    closing = "import subprocess, sys; subprocess.run(sys.argv[1:], close_fds=True)"
    assert "1 refusal" in job(sys.executable, "-c", closing, status=1)
    with_own_mounts("true")
    assert "1 refusal" in job("unshare", "-Urpf", "--mount-proc", status=1)


def test_only_its_secret_opens_the_tally():
    spoil = 'WARPGUARD_TALLY_KEY=${WARPGUARD_TALLY_KEY%????????}00000000 timeout 1 "$@"; exit 0'
    assert "never called" in job("sh", "-c", spoil, "sh", status=0)


@pytest.mark.parametrize("options", ["ro", "size=4k"])
def test_it_needs_no_temporary_folder(options):
    script = f"""mount -t tmpfs -o {options} tmpfs /mnt; cat /dev/zero >/mnt/fill || true
        mount --bind /mnt /dev/shm; TMPDIR=/mnt exec "$@" """
    command = WARPGUARD, "run", LOADER, 1, cubin()
    result = with_own_mounts(script, *command, status=1, env={"WARPGUARD_DRIVER": STANDIN})
    assert "1 refusal" in result.stderr
