"""The shim's bench, with an entry whose kernels take bounds."""

from pathlib import Path

from shim.bench import Bench, digest

from support.paths import BUILD
from support.process import run
from support.toolkit import nvcc

KERNELS = Path(__file__).with_name("kernels.cu")


class Bounded(Bench):
    wrapper = "launches.model.Session"

    def __init__(self, folder):
        super().__init__(folder)
        self.original = nvcc("bounded.cubin", "-cubin", "-arch=sm_90", KERNELS)
        patched = nvcc("bounded_patched.cubin", "-cubin", "-arch=sm_90", "-DPRIVATE", KERNELS)
        run(BUILD / "tests" / "launches" / "plant_bounds", digest(self.original), patched)
        self.environment |= {"WARPGUARD_BOUNDS": "writes", "BOUNDED_CUBIN": self.original}
