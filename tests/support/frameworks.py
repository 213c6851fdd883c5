"""The frameworks' workloads. Several suites compare with a native run, which one of them makes."""

import fcntl
import importlib.util
import json
import os
import sys

import pytest

from support.process import run
from support.runs import WORKLOADS

TORCHRUN = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=1"
COMPILER_CACHES = "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR"
COMPILING = "torch_compile", "triton_kernel", "cupy_raw"


def report_of(result):
    return json.loads(result.stdout.splitlines()[-1])


class Framework:
    """A workload with some settings, in the test whose folder this is."""

    def __init__(self, name, folder, settings=None):
        package = name.partition("_")[0].replace("nccl", "torch")
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed")
        self.name = name
        self.settings = {"PYTORCH_CUDA_ALLOC_CONF": "backend:native"} | (settings or {})
        launcher = TORCHRUN if name == "nccl_job" else ()
        self.command = sys.executable, *launcher, WORKLOADS / f"{name}.py"
        session = folder.parents[1 if "PYTEST_XDIST_WORKER" in os.environ else 0]
        words = "-".join(map(str, [name, *self.settings.values()]))
        self.home = session / "native" / words.replace(":", "-")

    def native(self):
        """What it reports without WarpGuard."""
        self.home.mkdir(parents=True, exist_ok=True)
        kept = self.home / "report.json"
        with (self.home / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not kept.exists():
                result = run(*self.command, env=self.fresh(self.home))
                kept.write_text(json.dumps(report_of(result)))
        return json.loads(kept.read_text())

    def fresh(self, home):
        """The environment of a run that compiles for itself, into this folder."""
        caches = {variable: home / variable for variable in COMPILER_CACHES}
        return caches | {"OMP_NUM_THREADS": 1} | self.settings

    def compiled(self):
        """The environment of a run that uses what the native one compiled."""
        if self.name in COMPILING:
            self.native()
        return self.fresh(self.home)


def share_cache(monkeypatch, own):
    """The workloads load many of the same modules, so tests/gpu/run gives them one cache."""
    monkeypatch.setenv("WARPGUARD_CACHE", os.environ.get("WARPGUARD_TEST_CACHE", str(own)))
