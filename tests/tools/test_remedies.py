"""Each kind of suggested command works when it is pasted into a fresh shell, in another folder."""

import os
import re
import shutil

import pytest

from support.paths import WARPGUARD
from support.process import run, warpguard
from support.samples import LOADER, SOURCE, STANDIN, cubin, digest, is_sanitized
from support.toolkit import nvcc, tool

HOLDER = """
#include <dlfcn.h>
#include <string.h>
__asm__(".section .rodata; .balign 8; image: .incbin \\"" IMAGE "\\"; end: .byte 0; .text");
extern const char image[], end[];
_Alignas(8) static char copy[1 << 20];
#define CALL(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)
int main(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *handle;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &handle, 0);
    CALL(cuCtxSetCurrent, handle);
    return !!CALL(cuModuleLoadData, &handle, COPY ? memcpy(copy, image, end - image) : image);
}
"""


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A folder with an awkward name, whose config file alone knows the cache and its key."""
    folder = tmp_path / "it's a `site`\t$HOME"
    folder.mkdir()
    (folder / "site.conf").write_text(f"cache = c\nkey_file = k\ndriver = {STANDIN}\n")
    monkeypatch.delenv("WARPGUARD_CACHE")
    monkeypatch.setenv("STANDIN_PTXAS", str(tool("ptxas")))
    monkeypatch.chdir(folder)
    return folder


def job(*command, flags=(), status=0):
    return warpguard("run", "--config", "site.conf", *flags, "--", *command, status=status).stderr


def paste(command, status=0, cwd="/"):
    path = {"PATH": f"{WARPGUARD.parent}:{os.environ['PATH']}"}
    return run("bash", "-c", command, env=path, cwd=cwd, status=status).stdout


def quoted(text, name):
    return re.search(f"`(warpguard {name}[^`]*)`", text)[1]


def holder(folder, image, copy=False):
    flags = f'-DIMAGE="{image}"', f"-DCOPY={int(copy)}", *["-fsanitize=address"] * is_sanitized()
    run("cc", "-xc", "-std=gnu11", "-", *flags, "-o", folder / "holder", input=HOLDER)
    return folder / "holder"


def ptx():
    return nvcc("sample.ptx", "-ptx", "-arch=compute_80", SOURCE)


@pytest.mark.parametrize("flags", [(), ("--cache", "other")], ids=["config", "cache"])
@pytest.mark.parametrize("kind", ["cubin", "ptx", "embedded"])
def test_adding_a_file(kind, flags, site):
    shutil.copy(ptx() if kind == "ptx" else cubin(), "-module")
    command = [holder(site, cubin())] if kind == "embedded" else [LOADER, 1, "-module"]
    paste(re.search("; run: (.*)", job(*command, flags=flags, status=1))[1])
    assert "1 patched" in job(*command, flags=flags)


def test_adding_from_the_log():
    text = job(LOADER, 1, cubin(), flags=["--mode", "diagnostic", "--log", "%p.log"])
    paste(re.search("; run: (.*--from-log.*)", text)[1])
    assert "1 patched" in job(LOADER, 1, cubin())


@pytest.mark.parametrize("kind", ["ptx", "copied"])
def test_what_add_would_not_find_gets_a_run_in_auto_mode(kind, site, tmp_path):
    program = holder(tmp_path, ptx() if kind == "ptx" else cubin(), copy=kind == "copied")
    text = job(program, status=1)
    assert "; run: " not in text
    paste(f"{quoted(text, 'run')} -- {program}")
    assert "1 patched" in job(program)


def test_explaining_a_gap_from_the_shim_and_from_a_command(site):
    flags = "--profile", "backward"
    warning = warpguard("add", "--config", "site.conf", *flags, "--arch", "90", cubin()).stderr
    refusal = job(LOADER, 1, cubin(), flags=flags, status=1)
    for text, folder in (refusal, "/"), (warning, site):
        shown = paste(quoted(text, "explain"), status=1, cwd=folder)
        assert f"accept_gap = {digest(cubin())}" in shown


def test_mending_the_key(site):
    warpguard("add", "--config", "site.conf", "--arch", "90", cubin())
    (site / "k").chmod(0o644)
    text = job(LOADER, 1, cubin(), status=1)
    (site / "k").chmod(0o600)
    before = (site / "k").read_bytes()
    paste(quoted(text, "rotate-key"))
    assert (site / "k").read_bytes() != before
    assert "1 patched" in job(LOADER, 1, cubin())


def test_checking_a_broken_config(site):
    spoil = 'echo "mode = lax" >> site.conf; exec "$@"'
    text = job("sh", "-c", spoil, "sh", LOADER, 1, cubin(), status=None)
    paste(quoted(text, "config show"), status=4)
