"""A rewrite that edits nothing changes nothing but the layout, as pyelftools reads the files."""

import random
import subprocess

import pytest

from support.kernels import cubin, cubin_from_cuda_12
from support.paths import BUILD
from support.sass import elf
from support.synthetic import ALLOC, PROGBITS, Cubin


def copy(path):
    return subprocess.check_output([BUILD / "tests/robustness/copy_cubin", path])


def is_mercury(section):
    return section.name.startswith((".nv.merc.", ".nv.capmerc."))


def describe(content):
    """Each section and segment without its place. A rewrite drops the Mercury sections."""
    file = elf(content)
    kept = [s for s in file.iter_sections() if not is_mercury(s) and s["sh_type"] != "SHT_NULL"]
    return [
        (section.name, {**section.header, "sh_offset": 0}, section.data()) for section in kept
    ] + [
        (
            {key: segment[key] for key in ("p_type", "p_flags", "p_vaddr", "p_align")},
            [s.name for s in kept if s["sh_type"] != "SHT_NOBITS" and holds(segment, s)],
            segment["p_memsz"] - segment["p_filesz"],
        )
        for segment in file.iter_segments()
    ]


def holds(segment, section):
    start = section["sh_offset"] - segment["p_offset"]
    return section["sh_size"] > 0 and 0 <= start <= segment["p_filesz"] - section["sh_size"]


def assert_copied_faithfully(path, folder):
    first = copy(path)
    assert describe(first) == describe(path.read_bytes())
    assert all(s["sh_offset"] % (s["sh_addralign"] or 1) == 0 for s in elf(first).iter_sections())
    (folder / "first.cubin").write_bytes(first)
    assert copy(folder / "first.cubin") == first


@pytest.mark.parametrize("build", ["whole", "rdc"])
@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_compiled_cubins(build, arch, tmp_path):
    assert_copied_faithfully(cubin("busy_switch", build, arch), tmp_path)


def test_a_cubin_from_cuda_12(tmp_path):
    assert_copied_faithfully(cubin_from_cuda_12("busy_switch", "sm_90", tmp_path), tmp_path)


@pytest.mark.parametrize("seed", range(10))
def test_random_sections(seed, tmp_path):
    chance, module = random.Random(seed), Cubin()
    for number in range(chance.randrange(40)):
        data = chance.randbytes(chance.choice([0, 1, 7, 300]))
        module.add(f".s{number}", PROGBITS, ALLOC, data, alignment=chance.choice([0, 1, 4, 1024]))
        if chance.randrange(4) == 0:
            module.kernel().exit()
    assert_copied_faithfully(module.write(tmp_path / "random.cubin"), tmp_path)
