"""What a new user runs first, on a real GPU."""

import pytest

from support.paths import BUILD, ROOT
from support.process import run
from support.samples import as_json

pytestmark = pytest.mark.gpu


def test_the_demo_stops_a_real_overflow():
    result = run(ROOT / "examples" / "demo", BUILD)
    print(result.stdout)
    assert "WarpGuard stopped it" in result.stdout.splitlines()[-1]


def test_doctor_sees_a_violation_trap():
    details = [check["detail"] for check in as_json("doctor")["checks"] if check["name"] == "gpu"]
    print(details)
    assert details
    assert all("trapped a deliberate violation" in detail for detail in details)


def test_doctor_sees_an_overflow_trap():
    checks = as_json("doctor", "--bounds", "writes")["checks"]
    assert {check["result"] for check in checks if check["name"] == "bounds"} == {"ok"}
