"""Events name a real GPU as NVIDIA's tools do."""

import re

import pytest

from support.process import run
from support.runs import Guarded
from support.samples import LOADER, cubin
from support.toolkit import gpu_arch

pytestmark = pytest.mark.gpu


def test_a_load_has_the_uuid_that_nvidia_smi_lists(tmp_path):
    (load,) = Guarded(tmp_path, "auto", LOADER, 1, cubin(arch=gpu_arch())).events("load")
    listed = re.findall(r"UUID: (?:GPU|MIG)-([0-9a-f-]{36})", run("nvidia-smi", "-L").stdout)
    assert load["gpu"].removeprefix("GPU-") in listed
