"""Where events say that they happened, syslog, and Prometheus."""

import json
import os
import re
import shutil
import socket

import pytest
from shim.bench import Bench, original

from support.paths import ROOT, TOOLCHAIN, WARPGUARD
from support.process import run, warpguard
from support.samples import LOADER, STANDIN, add, cubin, load, read_lines, variants, with_own_mounts

ALERTS = ROOT / "examples" / "cluster" / "alerts.yaml"
ID = "0123456789abcdef" * 4
PROMTOOL = shutil.which("promtool") or shutil.which(TOOLCHAIN / "prometheus/usr/bin/promtool")


def uuid(device):
    return f"GPU-{device:02}112233-4455-6677-8899-aabbccddeeff"


@pytest.fixture
def daemon(tmp_path_factory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(tmp_path_factory.mktemp("s") / "log"))
        listener.setblocking(False)
        yield listener


def received(daemon):
    """Each message's priority and event."""
    messages = []
    while True:
        try:
            text = daemon.recv(1 << 16).decode()
        except BlockingIOError:
            return messages
        priority, pid, line = re.fullmatch(r"<(\d+)>warpguard\[(\d+)\]: (.*)", text).groups()
        assert json.loads(line)["pid"] == int(pid)
        messages.append((int(priority), json.loads(line)))


def test_events_name_the_host_container_executable_and_gpu(tmp_path):
    add(cubin())
    load(tmp_path, cubin(), *variants(tmp_path, 1), env={"WARPGUARD_CONTAINER": "web\n1"})
    events = read_lines(tmp_path / "load.jsonl")
    assert [(event["event"], event.get("gpu")) for event in events] == [
        ("load", uuid(0)),
        ("refusal", uuid(0)),
        ("exit", None),
    ]
    assert {(event["host"], event["container"], event["executable"]) for event in events} == {
        (socket.gethostname(), "web?1", os.path.realpath(LOADER))
    }


@pytest.mark.parametrize(
    ("cgroup", "mount", "expected"),
    [
        (f"0::/system.slice/docker-{ID}.scope", "/other", ID),
        (f"4:cpu:/kubepods/pod1a2b-3c/{ID}", "/other", ID),
        ("0::/", "/etc/hostname", ID[::-1]),
        ("0::/user.slice", "/var/lib/docker/merged", None),
    ],
)
def test_the_container_is_found(cgroup, mount, expected, tmp_path):
    (tmp_path / "cgroup").write_text(cgroup + "\n")
    (tmp_path / "mountinfo").write_text(f"9 8 8:1 /containers/{ID[::-1]}/hostname {mount} rw\n")
    script = """mount --bind cgroup /proc/$$/cgroup; mount --bind mountinfo /proc/$$/mountinfo
        LD_LIBRARY_PATH=$1 exec "$2" 1 "$3" """
    env = {"WARPGUARD_DRIVER": STANDIN, "WARPGUARD_LOG": tmp_path / "log"}
    shim = WARPGUARD.parent.parent / "shim"
    with_own_mounts(script, shim, LOADER, cubin(), cwd=tmp_path, env=env, status=None)
    assert read_lines(tmp_path / "log")[0].get("container") == expected


def test_a_violation_names_the_gpu_that_ran_the_kernel(daemon, tmp_path):
    def scenario(cuda, path, standin):
        from shim import cuda_api

        cuda.start(1)
        function = cuda.function(path)
        cuda_api.Cuda(standin).standin_violate(7, 5, 33, 0x1000)
        assert cuda.launch(function) == 0
        cuda.start(0)

    bench = Bench(tmp_path)
    bench.plant()
    env = {"STANDIN_GPUS": "90,90", "WARPGUARD_SYSLOG": daemon.getsockname()}
    bench.play(scenario, original(), STANDIN, env=env)
    (event,) = bench.events("violation")
    assert event["gpu"] == bench.events("load")[0]["gpu"] == uuid(1)
    priority, sent = received(daemon)[0]
    assert (priority, sent | {"time": 0}) == (10, event | {"time": 0})


@pytest.mark.parametrize(
    ("mode", "first", "status"),
    [("strict", (11, "refusal"), 1), ("diagnostic", (12, "finding"), 0)],
)
def test_syslog_needs_no_log_file(mode, first, status, daemon, tmp_path):
    add(cubin())
    env = {"WARPGUARD_DRIVER": STANDIN, "WARPGUARD_SYSLOG": daemon.getsockname()}
    modules = cubin(), *variants(tmp_path, 1)
    warpguard("run", "--mode", mode, LOADER, 1, *modules, env=env, status=status)
    messages = received(daemon)
    assert [(priority, event["event"]) for priority, event in messages] == [first, (14, "exit")]
    assert (messages[0][1]["gpu"], messages[1][1]["modules"]) == (uuid(0), 1)


@pytest.mark.parametrize("fault", ["absent", "full", "long"])
def test_a_bad_socket_warns_once_and_holds_nothing_up(fault, daemon, tmp_path):
    paths = {
        "absent": tmp_path / "none",
        "full": daemon.getsockname(),
        "long": tmp_path / ("x" * 120),
    }
    while fault == "full":
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
            try:
                sender.sendto(b"x", paths[fault])
            except BlockingIOError:
                break
    add(cubin())
    flags, env = ["--mode", "diagnostic"], {"WARPGUARD_SYSLOG": paths[fault]}
    result = load(tmp_path, *variants(tmp_path, 2), flags=flags, env=env)
    assert (result.status, result.reasons) == (0, ["entry-missing"] * 2)
    assert result.stderr.count("[io-error]") == 1


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


@pytest.fixture
def metrics(tmp_path):
    add(cubin())
    events = [
        {"event": "violation", "time": "2026-01-01T00:00:09.500Z"},
        {"event": "violation", "time": "2026-01-01T00:00:01.000Z"},
        {"event": "finding", "reason": 'a"}\\\n', "time": "never"},
    ]
    lines = [json.dumps({"version": 1} | event) for event in events]
    (tmp_path / "log").write_text("\n".join([*lines, "torn"]))
    warpguard("stats", "--prometheus", "-o", tmp_path / "out", tmp_path / "log", status=3)
    return warpguard("stats", "--prometheus").stdout + (tmp_path / "out").read_text()


def test_metrics(metrics):
    expected = {
        'warpguard_cache_entries{arch="sm_90"}': "1",
        "warpguard_cache_protected_sites": "4",
        "warpguard_violations_total": "2",
        "warpguard_refusals_total": "0",
        "warpguard_log_failures": "1",
        r'warpguard_problems_total{reason="a\"}\\?"}': "1",
        'warpguard_last_event_timestamp_seconds{event="violation"}': "1767225609",
        'warpguard_last_event_timestamp_seconds{event="finding"}': "0",
    }
    assert samples(metrics).items() >= expected.items()
    names = set(re.findall(r"# TYPE warpguard_(\w+)", metrics))
    assert set(re.findall(r"warpguard_(\w+)", ALERTS.read_text())) <= names
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert [name for name in names if f"`{name}" not in manual] == []
    warpguard("stats", "--prometheus", "--json", status=2)
    warpguard("stats", "-o", "/dev/full", status=2)
    warpguard("stats", "--prometheus", "-o", "/dev/full", status=3)


@pytest.mark.skipif(not PROMTOOL, reason="no promtool")
def test_promtool_accepts_the_metrics_and_the_alerts_fire(metrics, tmp_path):
    run(PROMTOOL, "check", "metrics", input=metrics)
    series = 'warpguard_last_event_timestamp_seconds{event="violation"}'
    firing = 'count(ALERTS{alertname="WarpGuardViolation"}) or vector(0)'
    case = {
        "interval": "1m",
        "input_series": [{"series": series, "values": "0x29 1800x30"}],
        "promql_expr_test": [
            {"expr": firing, "eval_time": time, "exp_samples": [{"labels": "{}", "value": value}]}
            for time, value in (("25m", 0), ("31m", 1), ("50m", 0))
        ],
    }
    (tmp_path / "case").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    run(PROMTOOL, "test", "rules", tmp_path / "case")
