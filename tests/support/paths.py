"""Where the checkout and the build under test are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WARPGUARD_TEST_BUILD", ROOT / "build")).resolve()
WARPGUARD = BUILD / "tools" / "warpguard"
SHIM = BUILD / "shim" / "libcuda.so.1"
TOOLCHAIN = ROOT / ".toolchain"
