"""What `inspect` and `add` find in each kind of file."""

import os
import shutil

import pytest

from support.process import run, warpguard
from support.samples import SOURCE, add, as_json, cached, cubin, digest, gencode, variants
from support.toolkit import library, nvcc, tool

MAIN = "int main(void) { return 0; }\n"


def found(*arguments, arch="sm_90", **options):
    return as_json("inspect", "--arch", arch, *arguments, **options)["modules"]


def listed_by_cuobjdump(path, folder, arch="sm_90"):
    folder.mkdir()
    run(tool("cuobjdump"), "-xelf", "all", path, cwd=folder)
    return sorted(digest(file) for file in folder.glob(f"*.{arch}.cubin"))


def host_object(*flags):
    return nvcc("sample.o", "-c", "-Xcompiler=-fPIC", *gencode(80, 90), *flags, SOURCE)


def test_a_bare_cubin_has_the_digest_of_its_file():
    assert [module["digest"] for module in found(cubin())] == [digest(cubin())]


@pytest.mark.parametrize("compression", ["none", "speed", "size"])
def test_raw_lz4_and_zstd_fatbins_give_the_same_cubin(compression, tmp_path):
    packing = ["--compress-all", f"--compress-mode={compression}"]
    path = tmp_path / "packed.fatbin"
    run(tool("fatbinary"), "-64", f"--create={path}", *packing,
        f"--image3=kind=elf,sm=90,file={cubin()}")  # fmt: skip
    assert (path.stat().st_size < cubin().stat().st_size) == (compression != "none")
    add(path)
    assert cached() == {digest(cubin())}


def test_an_object_file_agrees_with_cuobjdump(tmp_path):
    expected = listed_by_cuobjdump(host_object(), tmp_path / "dump")
    assert [module["digest"] for module in found(host_object())] == expected != []


def test_a_toolkit_library_agrees_with_cuobjdump(tmp_path):
    expected = listed_by_cuobjdump(library("curand"), tmp_path / "dump")
    assert sorted(module["digest"] for module in found(library("curand"))) == expected != []


@pytest.mark.parametrize(
    ("gpu", "built", "expected"),
    [
        ("sm_86", [80, 90], ["sm_80"]),
        ("sm_86", [80, 86], ["sm_86"]),
        ("sm_90", [80, "90a"], ["sm_90a"]),
        ("all", [80, 90], ["sm_80", "sm_90"]),
    ],
)
def test_arch_takes_what_such_a_gpu_would_be_given(gpu, built, expected):
    fatbin = nvcc("sample.fatbin", "-fatbin", *gencode(*built), SOURCE)
    assert [module["arch"] for module in found(fatbin, arch=gpu)] == expected


def test_code_for_other_gpus_only_is_a_negative_verdict(cache):
    result = warpguard("add", "--arch", "sm_75", host_object(), status=1)
    assert "only for other GPUs: sm_80 sm_90" in result.stderr
    assert not cache.exists()


def test_archive_members_are_named(tmp_path):
    (tmp_path / "odd.txt").write_text("not code, and of odd length")
    shutil.copy(host_object(), tmp_path / "a_member_with_a_long_name.o")
    run("ar", "rcs", "lib.a", "odd.txt", "a_member_with_a_long_name.o", cubin(), cwd=tmp_path)
    assert [module["source"] for module in found(tmp_path / "lib.a")] == [
        f"{tmp_path}/lib.a(a_member_with_a_long_name.o)",
        f"{tmp_path}/lib.a(sample.cubin)",
    ]


def test_images_among_data_are_found_and_look_alikes_are_not(tmp_path):
    fatbin = nvcc("sample.fatbin", "-fatbin", *gencode(90), "-DNO_SURFACE", SOURCE)
    (tmp_path / "data.s").write_text(
        f'.section .rodata\n.byte 1\n.incbin "{cubin()}", 0, 64\n.incbin "{fatbin}", 0, 20\n'
        f'.data\n.byte 1\n.incbin "{cubin()}"\n.byte 2\n.incbin "{fatbin}"\n'
    )
    run("cc", "-c", "data.s", cwd=tmp_path)
    assert [module["digest"] for module in found(tmp_path / "data.o")] == [
        digest(cubin()),
        found(fatbin)[0]["digest"],
    ]


def test_a_program_brings_its_libraries_and_does_not_run(tmp_path):
    shared = nvcc("libsample.so", "-shared", "-Xcompiler=-fPIC", *gencode(90), SOURCE)
    (tmp_path / "lib").mkdir()
    shutil.copy(shared, tmp_path / "lib")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n__attribute__((constructor)) void ran(void) { fopen("ran", "w"); }\n'
        + MAIN
    )
    run("cc", "main.c", "-o", "app", "-Llib", "-Wl,--no-as-needed,-rpath,$ORIGIN/lib", "-lsample",
        cwd=tmp_path)  # fmt: skip
    sources = {module["source"] for module in found("app", cwd=tmp_path)}
    assert sources == {f"{tmp_path}/lib/libsample.so"}
    assert not (tmp_path / "ran").exists()
    assert found("--no-libraries", tmp_path / "app", status=1) == []

    (tmp_path / "lib" / "libsample.so").unlink()
    assert "needs libsample.so, which was not found" in add(tmp_path / "app", status=1).stderr


def test_a_folder_is_searched_once_through_its_clutter(tmp_path):
    folder = tmp_path / "env"
    modules = variants(folder / "deep" / "er", 2) + variants(tmp_path / "store", 1, first=2)
    (folder / "second-name").symlink_to(modules[0])
    (folder / "installed-by-link").symlink_to(modules[2])
    (folder / "loop").symlink_to(folder)
    (folder / "dangling").symlink_to("nowhere")
    (folder / "script.py").write_text("print('hello')\n")
    (folder / "empty").touch()
    os.mkfifo(folder / "fifo")
    assert sorted(module["digest"] for module in found(folder)) == sorted(map(digest, modules))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: b"", "unknown-file"),
        (lambda: b"just some text", "unknown-file"),
        (lambda: b"!<thin>\n", "unknown-file"),
        (lambda: b"!<arch>\nbroken header", "bad-image"),
        (lambda: cubin().read_bytes()[:-100], "bad-image"),
        (lambda: host_object().read_bytes()[:3000], "bad-image"),
        (lambda: b"\x50\xed\x55\xba\x01\x00\x10\x00" + b"\x40" + bytes(20), "bad-image"),
        (None, "io-error"),
    ],
)
def test_one_bad_file_is_named_and_the_rest_are_added(content, reason, tmp_path):
    first, second = variants(tmp_path, 2)
    bad = tmp_path / "bad"
    if content:
        bad.write_bytes(content())
    result = add(first, bad, second, status=3)
    assert str(bad) in result.stderr
    assert f"[{reason}]" in result.stderr
    assert cached() == {digest(first), digest(second)}


def test_a_bad_file_is_named_however_long_its_path(tmp_path):
    bad = tmp_path / ("deep" * 60) / "bad"
    bad.parent.mkdir()
    bad.touch()
    assert f"{bad}: it is not" in add(bad, status=3).stderr


def test_a_relocatable_module_is_reported_apart_and_not_added():
    unlinked = host_object("-rdc=true")
    result = as_json("inspect", "--arch", "sm_90", unlinked)
    assert (result["module_count"], result["relocatable"]["module_count"]) == (0, 1)
    assert sum(result["totals"]["return"].values()) == 0
    assert sum(result["relocatable"]["totals"]["return"].values()) == 3
    assert "relocatable" in add(unlinked, status=1).stdout
    assert cached() == set()


def test_a_flood_of_look_alikes_is_refused_quickly(tmp_path):
    (tmp_path / "data.s").write_text(f'.data\n.rept 2000\n.incbin "{cubin()}", 0, 40\n.endr\n')
    run("cc", "-c", "data.s", cwd=tmp_path)
    assert "[limit-exceeded]" in add(tmp_path / "data.o", status=6).stderr
