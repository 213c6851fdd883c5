"""Prints the table of packages in docs/coverage.md, and fails on any gap or failed `add`.

python3 bench/packages.py FOLDER [NAME]...

It downloads any missing wheel into FOLDER (3 GB for all), and runs none of their code.
"""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from commands import judge

PACKAGES = {
    "vllm": "0.35.0",
    "flashinfer-cubin": "0.6.13",
    "torch": "2.6.0",
    "libcudf-cu12": "26.10.2",
    "bitsandbytes": "0.50.2",
    "ctranslate2": "4.9.4",
    "cupy-cuda13x": "14.2.0",
    "nvidia-cusparselt-cu13": "0.10.0",
    "onnxruntime-gpu": "1.32.0",
    "xgboost": "3.2.0",
}
OLDEST_SM = 75
COLUMNS = (
    "Package | Architectures | Cubins | Protected sites | `set` returns | Gaps | Failed | "
    f"Cubins before sm_{OLDEST_SM}"
)


def wheel(name: str, folder: Path) -> Path:
    pattern = f"{name.replace('-', '_')}-{PACKAGES[name]}-*.whl"
    if not any(folder.glob(pattern)):
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--dest", str(folder)]
        wanted = f"{name}=={PACKAGES[name]}"
        subprocess.run([sys.executable, "-m", "pip", "download", *options, wanted], check=True)
    return next(folder.glob(pattern))


def sm_of(module: Any) -> int:
    return int(module["arch"].removeprefix("sm_").rstrip("af"))


def report(name: str, folder: Path) -> bool:
    with tempfile.TemporaryDirectory(dir=folder) as work:
        with zipfile.ZipFile(wheel(name, folder)) as archive:
            archive.extractall(Path(work) / "files")
        options = "--arch", "all", "--cache", Path(work) / "cache", Path(work) / "files"
        inspected, added = (judge(command, *options) for command in ("inspect", "add"))
    distinct = {module["digest"]: module for module in inspected["modules"]}
    linked = [module for module in distinct.values() if not module["relocatable"]]
    current = [module for module in linked if sm_of(module) >= OLDEST_SM]
    # An older cubin has no decoder, which counts as one gap.
    older = len(linked) - len(current)
    gaps = added["gap_count"] - older
    failed = len(added["failures"]) + abs(len(linked) - added["added_count"])
    archs = " ".join(map(str, sorted(set(map(sm_of, current)))))
    inexact = inspected["return_precision"]["set"]
    numbers = len(current), added["protected_count"], inexact, gaps, failed, older
    print(f"| {name} {PACKAGES[name]} | {archs} | {' | '.join(f'{n:,}' for n in numbers)} |")
    for module in current:
        if module["refused"]:
            print(f"{module['digest'][:12]} of {module['source']} has a gap", file=sys.stderr)
    for failure in added["failures"]:
        print(failure, file=sys.stderr)
    sys.stdout.flush()
    return not gaps and not failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help="default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(PACKAGES):
        parser.error(f"not among the packages: {', '.join(sorted(unknown))}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(f"| {COLUMNS} |\n|---|---|{'--:|' * (COLUMNS.count('|') - 1)}")
    results = [report(name, arguments.folder) for name in arguments.names or PACKAGES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
