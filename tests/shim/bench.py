"""The shim in front of the stand-in driver, with a cache, a log and a trace of what got through."""

import hashlib
import os
import struct
from collections import namedtuple
from pathlib import Path

from shim.scenario import read_lines, sanitizer_environment, scenario_command
from support.paths import BUILD, SHIM
from support.process import run
from support.samples import as_json
from support.toolkit import newest, nvcc, tool

STANDIN = BUILD / "tests" / "driver" / "libcuda.so.1"
PROGRAMS = BUILD / "tests" / "shim"
KERNELS = Path(__file__).with_name("kernels.cu")
MODE_CONTINUE = 0x544E4F43

# Name, parameter count, parameter bytes and the private parameter's offset, for kernels.cu.
ROSTER = [("scale", 2, 9, 16), ("bare", 0, 0, 0)]

PrivateParam = namedtuple("PrivateParam", "key subkey record nonce mode")


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def original(sm=90):
    return nvcc("original.cubin", "-cubin", f"-arch=sm_{sm}", KERNELS)


def patched(sm=90):
    return nvcc("patched.cubin", "-cubin", f"-arch=sm_{sm}", "-DPRIVATE", KERNELS)


def ptx():
    return nvcc("kernels.ptx", "-ptx", "-arch=compute_80", KERNELS)


def job_digest(options="", sm=90):
    """The digest of ptx() as a job for one GPU."""
    header = f"// warpguard-ptx-job 1 sm_{sm}{options}\n"
    return hashlib.sha256(header.encode() + ptx().read_bytes()).hexdigest()


def _container(program, options, images):
    output = BUILD / "fixtures" / "fatbins"
    output.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(repr((program, options, images)).encode()).hexdigest()[:24]
    output /= f"{name}.fatbin"
    entries = [
        f"--image3=kind={'ptx' if path.suffix == '.ptx' else 'elf'},sm={sm},file={path}"
        for path, sm in images
    ]
    if not output.exists():
        draft = output.with_suffix(f".{os.getpid()}")
        run(program, "-64", f"--create={draft}", *options, *entries)
        draft.replace(output)
    return output


def fatbin(*images, compression="none", flags=None):
    """A container of files such as original(80) and ptx(), each given with its architecture."""
    packing = ["--compress-all", f"--compress-mode={compression}"]
    options = ["--compress=false"] if compression == "none" else packing
    return _container(tool("fatbinary"), options + [f"--cmdline={flags}"] * bool(flags), images)


def concatenated(*images, options=()):
    """The same, as `nvcc --concat` packs it."""
    output = _container(newest("bin/fatbinary"), ["--concat", *options], images)
    assert output.read_bytes()[16:18] == b"\0\1", "its first entry is not a concatenated one"
    return output


def module_digest(image, sm=90):
    """Of a container's one module. fatbinary changes PTX, so job_digest() cannot tell."""
    (rule,) = as_json("config", "admit", "--arch", f"sm_{sm}", image)["rules"]
    return rule["value"]


def private_param(launch):
    key, subkey, *rest = struct.unpack("<16s16sQII", bytes.fromhex(launch["params"])[-48:])
    return PrivateParam(int.from_bytes(key, "little"), int.from_bytes(subkey, "little"), *rest)


class Bench:
    wrapper = "shim.cuda_api.Cuda"

    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "log.jsonl"
        self.trace = folder / "trace.jsonl"
        self.environment = {
            "WARPGUARD_DRIVER": STANDIN,
            "WARPGUARD_LOG": self.log,
            "STANDIN_TRACE": self.trace,
            "STANDIN_PTXAS": tool("ptxas"),
        }

    def plant(self, key=None, payload=None, roster=ROSTER, gaps=0, inexact=0, sm=90, ptx_sm=0):
        """Store an entry. By default it swaps original(sm) for patched(sm)."""
        if payload == b"":
            payload = self.folder / "empty"
            payload.touch()
        kernels = [word for kernel in roster for word in kernel]
        key, payload = key or digest(original(sm)), payload or patched(sm)
        run(PROGRAMS / "plant_entry", key, ptx_sm, payload, gaps, inexact, *kernels)

    def configure(self, text):
        path = self.folder / "warpguard.conf"
        path.write_text(text)
        self.environment["WARPGUARD_CONFIG"] = path

    def run(self, *command, mode=None, env=None, **options):
        """Run a program. The log and the trace then hold this run alone."""
        self.log.unlink(missing_ok=True)
        self.trace.unlink(missing_ok=True)
        modes = {"WARPGUARD_MODE": mode} if mode else {}
        return run(*command, env=self.environment | modes | (env or {}), **options)

    def play(self, function, *arguments, library=SHIM, before=(), env=None, **options):
        """Run function(cuda, *arguments) on the shim, behind the command `before` if any."""
        command = scenario_command(function, arguments, library, self.wrapper)
        return self.run(*before, *command, env=sanitizer_environment() | (env or {}), **options)

    def events(self, name):
        return [event for event in read_lines(self.log) if event["event"] == name]

    def reasons(self, event="refusal"):
        return [item["reason"] for item in self.events(event)]

    def traced(self, field):
        return [call for call in read_lines(self.trace) if field in call]

    def loaded(self):
        """The SHA-256 of each image that reached the driver."""
        return [call["sha256"] for call in self.traced("sha256")]

    def launches(self):
        return self.traced("params")
