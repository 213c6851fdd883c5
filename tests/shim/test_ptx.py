"""What the PTX compiler is told, which one runs, and what is said when there is none."""

import json
import shutil
from pathlib import Path

import pytest

from shim import cuda_api as api
from shim.bench import fatbin, module_digest, original, ptx
from support.paths import ROOT
from support.process import run, warpguard
from support.samples import as_json, cached
from support.toolkit import nvcc, tool

CALLS = Path(__file__).with_name("calls.cu")
ANCIENT = ROOT / "tests" / "shim" / "ancient.ptx"
NO_DRIVER = {"WARPGUARD_DRIVER": "/nonexistent/libcuda.so.1"}
NO_COMPILER = NO_DRIVER | {"PATH": "/nonexistent", "CUDA_HOME": "/nonexistent"}


def load(cuda, path, options=(), expected=0):
    cuda.start()
    image, values = api.memory(Path(path).read_bytes()), dict(options)
    lists = api.numbers(*values), api.pointers(*values.values())
    assert cuda.cuModuleLoadDataEx(api.pointers(0), image, len(values), *lists) == expected


def flags(bench):
    (call,) = bench.traced("compiler_flags")
    return " ".join(call["compiler_flags"])


def only_ptx():
    return nvcc("calls.fatbin", "-fatbin", "-arch=compute_80", CALLS)


@pytest.mark.parametrize(
    "options, expected",
    [
        ({}, ""),
        ({0: 0, 11: 0, 13: 0, 14: 0}, ""),
        ({0: 40, 7: 0}, " --maxrregcount=40 --opt-level=0"),
        ({1: 1024}, " --maxrregcount=64"),
        ({13: 1, 14: 1}, " --def-load-cache=cg --generate-line-info"),
        ({31: 2, 32: 256, 33: 1}, " --maxntid=256 --minnctapersm=2 --override-directive-values"),
        ({9: 0x10000 + 90}, ""),
    ],
)
def test_jit_options_reach_the_compiler(bench, options, expected):
    bench.play(load, ptx(), list(options.items()), mode="auto")
    assert flags(bench) == "--gpu-name=sm_90a" + expected


def test_a_fatbins_flags_reach_the_compiler_unless_they_could_do_harm(bench, tmp_path):
    line = f"-O2 -v -o {tmp_path}/x --fmad false -maxrregcount=32 --options-file=/x -dlcm=/x"
    image = fatbin((ptx(), 80), flags=line)
    bench.play(load, image, mode="auto")
    words = "--maxrregcount=32 --opt-level=2 --fmad=false"
    assert flags(bench) == f"--gpu-name=sm_90a {words}" and not (tmp_path / "x").exists()
    assert list(cached()) == [module_digest(image)] != [module_digest(fatbin((ptx(), 80)))]
    assert module_digest(fatbin((ptx(), 80), flags="-v")) == module_digest(fatbin((ptx(), 80)))
    assert as_json("add", "--arch", "sm_90", image)["cached_count"] == 1


@pytest.mark.parametrize("provision", ["entry", "rule"])
def test_an_earlier_releases_name_for_flagged_ptx_still_serves(bench, provision):
    name = module_digest(fatbin((ptx(), 80)))
    if provision == "entry":
        bench.plant(key=name, ptx_sm=90)
    else:
        bench.configure(f"admit_unmodified = {name}")
    bench.play(load, fatbin((ptx(), 80), flags="-O2"))
    assert [event["digest"] for event in bench.events("load")] == [name]


def test_the_oldest_ptx_is_compiled(bench):
    bench.play(load, ANCIENT, mode="auto")
    assert bench.events("load")


def test_compiling_needs_no_context(bench):
    warpguard("add", "--arch", "sm_120", ptx(), env=bench.environment | {"STANDIN_GPUS": "75"})
    assert flags(bench) == "--gpu-name=sm_120a"


@pytest.mark.parametrize("variable", ["PATH", "CUDA_HOME"])
def test_a_host_with_no_driver_uses_ptxas(bench, variable):
    folder = tool("ptxas").parents[variable == "CUDA_HOME"]
    env = NO_COMPILER | {variable: folder}
    result = as_json("inspect", "--arch", "sm_90", "--fail-on-skip", only_ptx(), env=env)
    assert result["totals"]["return"]["protected"] > 0
    assert (result["ptx_count"], result["ptx_skipped_count"], result["left_out"]) == (1, 0, [])
    warpguard("add", "--arch", "sm_90", only_ptx(), env=env)
    bench.play(load, only_ptx())
    assert [event["digest"] for event in bench.events("load")] == [result["modules"][0]["digest"]]


@pytest.mark.parametrize("has_driver", [True, False])
def test_the_compilers_complaint_is_shown(bench, tmp_path, has_driver):
    (tmp_path / "bad.ptx").write_text(ANCIENT.read_text().replace("mul.lo", "mule.lo"))
    env = bench.environment if has_driver else NO_COMPILER | {"PATH": tool("ptxas").parent}
    result = warpguard("add", "--arch", "sm_90", tmp_path / "bad.ptx", env=env, status=3)
    assert "[bad-ptx]" in result.stderr and "mule" in result.stderr


@pytest.mark.parametrize("command", ["inspect", "add"])
@pytest.mark.parametrize(
    "options, env, reason", [([], NO_COMPILER, "no-driver"), (["--no-ptx"], {}, "usage")]
)
def test_each_file_that_is_left_out_is_named(command, options, env, reason):
    words = command, "--arch", "sm_90", *options, only_ptx(), original()
    result = warpguard(*words, "--json", env=env)
    assert f"{only_ptx()}: left out 1 PTX module (sm_90) [{reason}]" in result.stderr
    (row,) = json.loads(result.stdout)["left_out"]
    assert (row["source"], row["count"], row["reason"]) == (str(only_ptx()), 1, reason)
    warpguard(*words, "--fail-on-skip", env=env, status=1)


def test_the_report_names_a_library_until_it_is_added_or_gone(tmp_path):
    def named():
        return sorted(row["source"] for row in as_json("report")["left_out"])

    files = [str(shutil.copy(only_ptx(), tmp_path / name)) for name in ("liba.so", "libb.so")]
    warpguard("add", "--arch", "sm_90", "--no-ptx", *files, original())
    assert named() == files
    assert "liba.so" in warpguard("report").stdout.partition("<h2>Not judged")[2]
    warpguard("add", "--arch", "sm_80", files[0])
    assert named() == files
    warpguard("add", "--arch", "sm_90", files[0])
    Path(files[1]).unlink()
    assert named() == []


def test_a_damaged_note_does_not_stop_the_report(cache):
    warpguard("add", "--arch", "sm_90", "--no-ptx", only_ptx(), original())
    (note,) = (cache / "left-out").iterdir()
    note.write_text("[{")
    assert f"{note} is not a readable note" in warpguard("report").stderr


def test_ptx_among_a_librarys_data_is_named_and_fails_no_gate(tmp_path):
    source = f'.section .rodata\n.incbin "{only_ptx()}"\n'
    run("cc", "-c", "-x", "assembler", "-", "-o", tmp_path / "data.o", input=source)
    words = "inspect", "--arch", "sm_90", "--fail-on-skip", tmp_path / "data.o", original()
    assert "data.o: left out 1 PTX fragment" in warpguard(*words).stderr


@pytest.mark.parametrize("order", [1, -1])
def test_only_the_drivers_pick_is_taken_from_rival_cubins(bench, order):
    image = fatbin(*[(original(120), 120), (original("120a"), "120a")][::order])
    result = as_json("inspect", "--arch", "sm_120", image)
    assert [module["arch"] for module in result["modules"]] == ["sm_120a"]
    warpguard("add", "--arch", "sm_120", image)
    assert len(cached()) == 1
    bench.play(load, image, env={"STANDIN_GPUS": 120})
