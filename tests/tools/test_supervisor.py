"""`warpguard run` between a job and whatever started it: signals, orphans and streams."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.paths import WARPGUARD
from support.process import run, warpguard
from support.samples import is_sanitized, with_own_mounts

UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}
STOPPING = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}

# Prints the number of each signal that it gets.
LISTENER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print(0, flush=True)
while True:
    print(signal.sigwaitinfo(signal.valid_signals()).si_signo, flush=True)
"""


def default_signals():
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, *STOPPING:
        signal.signal(number, signal.SIG_DFL)
    os.setpgid(0, 0)


@contextlib.contextmanager
def started(*command, before=()):
    words = [*before, WARPGUARD, "run", *command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, preexec_fn=default_signals) as launcher:
        try:
            yield launcher
        finally:
            launcher.kill()


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def reaches(pid, wanted):
    deadline = time.monotonic() + 20
    while state(pid) != wanted and time.monotonic() < deadline:
        time.sleep(0.01)
    return state(pid) == wanted


def test_every_signal_that_can_be_passed_on_is():
    with started(sys.executable, "-c", LISTENER) as launcher:
        launcher.stdout.readline()
        for number in signal.valid_signals() - UNCATCHABLE - STOPPING - {signal.SIGCHLD}:
            launcher.send_signal(number)
            assert int(launcher.stdout.readline()) == number


@pytest.mark.parametrize("name", ["INT", "TERM", "USR1", "SEGV", "KILL", "PIPE"])
def test_it_ends_by_the_signal_that_ended_the_program(name, tmp_path):
    number = signal.Signals["SIG" + name]
    suicide = f"ulimit -c 0; kill -{name} $$"
    warpguard("run", "sh", "-c", suicide, status=-number, cwd=tmp_path, preexec_fn=default_signals)
    assert list(tmp_path.iterdir()) == []


def test_an_interrupt_ends_the_script_around_it():
    script = "bash", "-c", '"$@"; echo next', "bash"
    with started("sh", "-c", "echo; exec sleep 60", before=script) as shell:
        shell.stdout.readline()
        os.killpg(shell.pid, signal.SIGINT)
        assert shell.stdout.read() == b""


def test_a_key_of_the_terminal_arrives_once():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(WARPGUARD, [WARPGUARD, "run", sys.executable, "-c", LISTENER])
    with open(terminal, "r+b", buffering=0) as screen:
        screen.readline()
        screen.write(b"\x03")
        assert screen.readline().replace(b"^C", b"").strip() == b"2"
        os.kill(pid, signal.SIGUSR1)
        assert screen.readline().strip() == b"10"
        os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def test_it_stops_and_goes_on_with_the_program():
    with started("sh", "-c", "echo $$; exec sleep 60") as launcher:
        program = int(launcher.stdout.readline())
        for number, wanted in (signal.SIGTSTP, "T"), (signal.SIGCONT, "S"):
            launcher.send_signal(number)
            assert reaches(program, wanted)
            assert reaches(launcher.pid, wanted)


@pytest.mark.parametrize("victim", ["launcher", "group", "keeper", "politely"])
def test_the_whole_job_goes_down_with_it(victim):
    script = "setsid sh -c 'echo $$; exec sleep 60' & (sleep 60 & echo $!); echo $$ $PPID; wait"
    with started("sh", "-c", script) as launcher:
        lines = sorted((launcher.stdout.readline().split() for _ in range(3)), key=len)
        *job, keeper = (int(word) for line in lines for word in line)
        target = {"group": -launcher.pid, "keeper": keeper}.get(victim, launcher.pid)
        number = signal.SIGTERM if victim == "politely" else signal.SIGKILL
        os.kill(target, number)
        assert launcher.wait(30) == -number
        assert all(reaches(pid, "Z") for pid in job)


def test_a_daemon_is_left_running_and_the_summary_says_so():
    result = warpguard("run", "--wait", "0", "sh", "-c", "sleep 60 >&- 2>&- & echo $!")
    assert state(int(result.stdout)) != "Z"
    os.kill(int(result.stdout), signal.SIGKILL)
    assert "part of the job still runs" in result.stderr


@pytest.mark.skipif(is_sanitized(), reason="the leak checker cannot run as process 1")
def test_as_process_1_it_reaps_orphans_and_gives_a_status_for_a_signal():
    script = """for i in $(seq 30); do (true &); done
        while grep -qs '^State:.Z' /proc/[0-9]*/status; do sleep 0.05; done; kill -TERM $$"""
    command = WARPGUARD, "run", "sh", "-c", script
    with_own_mounts(
        'exec unshare -pf --mount-proc --kill-child "$@"', *command, status=143, timeout=60
    )


def test_a_closed_standard_error_changes_nothing():
    gone, pipe = os.pipe()
    os.close(gone)
    assert subprocess.run([WARPGUARD, "run", "true"], stderr=pipe, check=False).returncode == 0
    os.close(pipe)
    show = "for n in 0 1 2 3 4 5 6 7 8 9; do [ -e /proc/$$/fd/$n ] && echo $n; done; exit 5"
    closed = 'exec "$@" <&- 2>&-'
    assert (
        run("sh", "-c", closed, "sh", WARPGUARD, "run", "sh", "-c", show, status=5).stdout == "1\n"
    )
