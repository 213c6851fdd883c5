"""The export table holds what the context's modules export, for as long as they are loaded."""

import ctypes
import json
import os
import struct
from pathlib import Path

import pytest

from shim import cuda_api as api
from shim.bench import STANDIN, digest
from support.exports import SHARED, TABLE_BYTES, entries_of, first_site_number
from support.kernels import cubin
from support.process import warpguard
from support.samples import add

ENV = {"WARPGUARD_PROFILE": "shared"}


class Module:
    def __init__(self, name):
        self.path = cubin(name, "rdc")
        add(*SHARED, self.path)
        self.manifest = json.loads(warpguard("manifest", *SHARED, digest(self.path)).stdout)
        # The stand-in puts a section at its index times 2^16, in its module's own 4 GiB.
        self.exports = {
            (e["section"] << 16 | e["offset"], e["tag"]) for e in self.manifest["exports"]
        }

    def site(self, function, site_class):
        sites = self.manifest["sites"]
        return next(s["id"] for s in sites if (s["function"], s["class"]) == (function, site_class))


@pytest.fixture
def user():
    return Module("plugin_user")


@pytest.fixture
def plugin():
    return Module("plugin")


def tails(bench):
    """Each launch's identity and table."""
    return [
        struct.unpack("<I4xQ", bytes.fromhex(launch["params"][-32:])) for launch in bench.launches()
    ]


def modules_in(table):
    """The entries, grouped by the high halves of their addresses."""
    entries = entries_of(table)
    return [
        {(address % (1 << 32), tag) for address, tag in entries if address >> 32 == high}
        for high in sorted({address >> 32 for address, _ in entries})
    ]


def act(cuda, user, plugin, load, steps, standin, table_bytes):
    """Takes each step in turn. `look` prints the table of the last launch, without launching."""
    import json

    def table():
        calls = map(json.loads, Path(os.environ["STANDIN_TRACE"]).read_text().splitlines())
        params = [call["params"] for call in calls if "params" in call][-1]
        return int.from_bytes(bytes.fromhex(params[-16:]), "little")

    cuda.start()
    apply = cuda.function(user, "apply", load)
    for step, *words in map(str.split, steps):
        if step == "launch":
            assert cuda.launch(apply) == int(words[0] if words else 0)
        elif step == "routes":
            assert not any(
                cuda.launch(apply, call, api.Arguments(packed=packed))
                for call, packed in api.ROUTES
            )
        elif step == "load":
            handle = cuda.load(plugin, load)
        elif step == "unload":
            cuda.ok("cuModuleUnload" if load in api.MODULE_LOADS else "cuLibraryUnload", handle)
        elif step == "look":
            print(ctypes.string_at(table(), table_bytes).hex())
        elif step == "access":
            maps = Path("/proc/self/maps").read_text().splitlines()
            print([line.split()[1] for line in maps if "standin-pages" in line])
        elif step == "context":
            context = cuda.get("cuCtxCreate_v2", 0, 0)
            if load in api.MODULE_LOADS:
                apply = cuda.function(user, "apply", load)
        elif step == "destroy":
            cuda.ok("cuCtxDestroy_v2", context)
        elif step == "capture":
            cuda.ok("cuStreamBeginCapture_v2", None, 0)
        elif step == "fail":
            api.Cuda(standin).standin_fail(words[0].encode(), api.OUT_OF_MEMORY)
        elif step == "violate":
            api.Cuda(standin).standin_violate(int(words[0]), 1, 2, 0x7F00_0000_1230)


def play(bench, user, plugin, *steps, load="cuModuleLoadData", **options):
    arguments = user.path, plugin.path, load, steps, STANDIN, TABLE_BYTES
    return bench.play(act, *arguments, env=ENV, **options)


def tables(result):
    return [modules_in(bytes.fromhex(line)) for line in result.stdout.split()]


@pytest.mark.parametrize("load", ["cuModuleLoadData", "cuLibraryLoadData"])
def test_the_table_follows_loads_and_unloads_at_one_address(bench, user, plugin, load):
    steps = "capture", "launch", "look", "load", "look", "unload", "look", "routes"
    result = play(bench, user, plugin, *steps, load=load)
    assert tables(result) == [[user.exports], [user.exports, plugin.exports], [user.exports]]
    ((identity, table),) = set(tails(bench))
    assert identity == 1 and table and table % (1 << 21) == 0 and result.stderr == ""


def test_kernels_can_only_read_the_table_and_it_ends_with_its_context(bench, user, plugin):
    result = play(bench, user, plugin, "context", "launch", "load", "access", "destroy", "access")
    assert result.stdout.split("\n") == ["['r--s']", "[]", ""]


@pytest.mark.parametrize("load", ["cuModuleLoadData", "cuLibraryLoadData"])
def test_another_context_has_the_libraries_but_not_the_modules(bench, user, plugin, load):
    result = play(bench, user, plugin, "load", "launch", "context", "launch", "look", load=load)
    (found,) = tables(result)
    assert sorted(found, key=len) == [user.exports, plugin.exports][: 1 + ("Library" in load)]
    assert len(set(tails(bench))) == 2


@pytest.mark.parametrize(
    "call",
    [
        "cuStreamCreate", "cuMemAddressReserve", "cuMemCreate", "cuModuleGetGlobal_v2",
        "cuMemcpyDtoHAsync_v2", "cuMemMap", "cuMemSetAccess", "cuMemcpyHtoDAsync_v2",
    ],
)  # fmt: skip
def test_a_launch_without_its_table_is_refused_and_the_next_one_works(bench, user, plugin, call):
    steps = "load", f"fail {call}", f"launch {api.NOT_PERMITTED}", "launch", "look"
    assert tables(play(bench, user, plugin, *steps)) == [[user.exports, plugin.exports]]
    assert bench.reasons() == ["driver-failed"]


def test_a_table_that_cannot_be_updated_is_taken_away(bench, user, plugin):
    steps = "load", "launch", "fail cuMemcpyHtoDAsync_v2", "unload", "access", "launch", "look"
    access, table = play(bench, user, plugin, *steps).stdout.split()
    assert access == "[]" and modules_in(bytes.fromhex(table)) == [user.exports]
    assert len(set(tails(bench))) == 1


@pytest.mark.parametrize("ending", [[], ["unload"]])
def test_a_violation_in_the_other_modules_code_is_that_modules(bench, user, plugin, ending):
    site = plugin.site("smash", "return")
    number = first_site_number(plugin.manifest) + site
    play(bench, user, plugin, "load", f"violate {number}", "launch", *ending, mode="diagnostic")
    (event,) = bench.events("violation")
    assert (event["kernel"], event["function"]) == ("apply", "smash")
    assert (event["digest"], event["site"]) == (digest(plugin.path), site)


def test_a_violation_at_a_call_says_what_to_do(bench, user, plugin):
    site = user.site("apply", "indirect-call")
    number = first_site_number(user.manifest) + site
    result = play(bench, user, plugin, "load", f"violate {number}", "launch")
    assert "no loaded module exports a function of that prototype" in result.stderr
    assert [(e["digest"], e["site"]) for e in bench.events("violation")] == [
        (digest(user.path), site)
    ]

    add(user.path)
    steps = f"violate {site}", "launch"
    result = bench.play(act, user.path, None, "cuModuleLoadData", steps, STANDIN, 0)
    assert f"at site {site}, the indirect-call" in result.stderr
    assert "add and run it with `--profile shared`" in result.stderr
