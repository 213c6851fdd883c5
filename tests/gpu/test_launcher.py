"""What the launcher and its settings promise, on a real GPU."""

import pytest

from support.kernels import events, program
from support.process import warpguard

pytestmark = pytest.mark.gpu

SECONDS = 60


def test_a_module_with_a_recorded_gap_still_traps(tmp_path, record_property):
    """The profile makes gaps of the module's returns, and protects the call that is attacked."""
    path, log = program("hijack_forward"), tmp_path / "log"
    warpguard("add", "--profile", "forward", path)
    command = "run", "--profile", "forward", "--log", log
    warpguard(*command, "--", path, "pointer", "benign", status=None, timeout=SECONDS)
    assert {event["reason"] for event in events(log, "refusal")} == {"gap"}

    log.unlink()
    command += "--on-gap", "record", "--", path, "pointer"
    assert "status=cudaSuccess" in warpguard(*command, "benign", timeout=SECONDS).stdout
    assert {event["reason"] for event in events(log, "finding")} == {"gap"}
    assert not events(log, "violation")

    result = warpguard(*command, "attack", status=1, timeout=SECONDS)
    assert "status=cudaErrorLaunchFailure" in result.stdout
    assert [event["action"] for event in events(log, "violation")] == ["trapped"]
    record_property("row", "gap recorded; the bad call trapped")
