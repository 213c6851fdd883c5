"""Runs under WarpGuard on a real GPU, and a way to make a harmless call a violation."""

import json

from shim.scenario import read_lines, scenario_command

from support.paths import ROOT
from support.process import warpguard
from support.toolkit import gpu_arch, nvcc

WORKLOADS = ROOT / "tests" / "gpu" / "workloads"
DISPATCH = WORKLOADS / "dispatch.cu"
RECURSIVE = ROOT / "tests" / "shim" / "calls.cu"


def build(name, source, *options):
    return nvcc(name, f"-arch={gpu_arch()}", *options, source)


class Guarded:
    """A command's run under WarpGuard, with its log."""

    def __init__(self, folder, mode, *command, **options):
        log = folder / "log.jsonl"
        log.unlink(missing_ok=True)
        self.result = warpguard("run", "--mode", mode, "--log", log, "--", *command, **options)
        self.log = read_lines(log)

    def events(self, name):
        return [event for event in self.log if event["event"] == name]


def script(function, *arguments):
    return scenario_command(function, arguments, "libcuda.so.1")


def strike_negate(folder, *command):
    """Add the command's module with a manifest in which `negate` is no legal target."""
    loads = Guarded(folder, "auto", *command).events("load")
    (digest,) = {load["digest"] for load in loads if load["protected"]}
    manifest = json.loads(warpguard("manifest", digest).stdout)
    (site,) = (site for site in manifest["sites"] if site["class"] == "indirect-call")
    site["targets"] = [item for item in site["targets"] if "negate" not in item["function"]]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    warpguard("extract", "--original", digest, "-o", folder / "original.cubin")
    warpguard("add", "--manifest", folder / "manifest.json", folder / "original.cubin")
