"""Our kernels with rare instructions, and what the table says of each instruction in a cubin."""

import json
import subprocess

from support.paths import BUILD, ROOT
from support.sass import elf
from support.toolkit import nvcc

ARCHS = ["sm_75", "sm_89", "sm_90a", "sm_100a", "sm_110a", "sm_120a"]


def rare_cubins(arch):
    sources = [ROOT / "tests" / "sass" / f"{name}.cu" for name in ("rare", "textures")]
    return [nvcc(f"{source.stem}.cubin", "-cubin", f"-arch={arch}", source) for source in sources]


def described(cubin, arch):
    """For each code section, its name and a description of each instruction."""
    command = BUILD / "tests" / "sass" / "describe_forms", arch.removeprefix("sm_").rstrip("a")
    for section in elf(cubin.read_bytes()).iter_sections():
        if section.name.startswith(".text."):
            done = subprocess.run(command, input=section.data(), capture_output=True, check=True)
            yield section.name, [json.loads(line) for line in done.stdout.splitlines()]
