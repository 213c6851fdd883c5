"""Drivers as other hosts have them, made from this one's or from the stand-in."""

import re
import sys
from pathlib import Path

from support.process import run

FRONT = """
#include <dlfcn.h>
#include <stdlib.h>
#define F(name) __attribute__((used)) static void *to_##name; \\
    __asm__(".text; .globl " #name "; .type " #name ", @function;" \\
            #name ": jmp *to_" #name "(%rip)");
NAMES
#undef F
#define F(name) to_##name = dlsym(real, #name);
__attribute__((constructor)) static void start(void)
{
    void *real = dlopen("BEHIND", RTLD_NOW);
    if (!real)
        abort();
    NAMES
}
"""

# As with confidential computing.
NO_REGISTERING = "int cuMemHostRegister_v2(void) { return 801; }\n"

UNDER_MPS = """
#define _GNU_SOURCE
#include <dlfcn.h>
int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    int (*real)(int *, int, int) = dlsym(dlopen(REAL, RTLD_NOW), "cuDeviceGetAttribute");
    return attribute == 133 ? (*value = 1, 0) : real(value, attribute, device);
}
"""


def shared_library(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("cc", "-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone", *flags, input=source)
    return path


def system_driver():
    """The file of NVIDIA's driver."""
    show = "import ctypes; ctypes.CDLL('libcuda.so.1'); print(open('/proc/self/maps').read())"
    return Path(re.search(r"/\S*/libcuda\.so\S*", run(sys.executable, "-c", show).stdout)[0])


def front(folder, real):
    """As on WSL2: a libcuda.so.1 that only passes each call to libcuda.so.1.1, opened by path."""
    behind = folder / "store" / "libcuda.so.1.1"
    behind.parent.mkdir(parents=True)
    behind.symlink_to(real)
    exports = re.findall(r" T (cu\w+)", run("nm", "-D", "--defined-only", real).stdout)
    source = FRONT.replace("NAMES", " ".join(f"F({name})" for name in exports))
    source = source.replace("BEHIND", str(behind))
    return shared_library(folder / "libcuda.so.1", source, "-Wl,-soname,libcuda.so.1")


def altered(folder, real, source):
    """A driver with the functions of `source` in place of its own. There, REAL is its path."""
    marked = f"/././.{real}"
    needed = shared_library(folder / "needed.so", "", f"-Wl,-soname,{marked}")
    flags = f'-DREAL="{marked}"', "-Wl,--no-as-needed", needed
    return shared_library(folder / "libaltered.so", source, *flags)
