import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from deploy.podman import BASE, Podman
from support.paths import ROOT, TOOLCHAIN
from support.process import run

PORTABLE = TOOLCHAIN / "portable"


@pytest.fixture(scope="session")
def podman(tmp_path_factory):
    tool = Podman(tmp_path_factory.mktemp("podman"))
    tool("import", TOOLCHAIN / "images" / "debian.tar", BASE)
    yield tool
    tool("rmi", "--all", "--force")


@pytest.fixture(scope="session")
def portable(tmp_path_factory):
    """The wheel, the tarball, and the command in the unpacked tarball."""
    folder = tmp_path_factory.mktemp("portable")
    paths = run(ROOT / "packaging" / "build-portable", folder, timeout=1800).stdout.split()
    tarball, wheel = map(Path, paths)
    run("tar", "-xf", tarball, cwd=folder)
    return SimpleNamespace(wheel=wheel, tarball=tarball, command=next(folder.glob("*/bin/*")))


@pytest.fixture(scope="session")
def old(portable, tmp_path_factory):
    """A root folder that holds glibc 2.28 and /load_modules alone, and a stand-in driver for it."""
    folder = tmp_path_factory.mktemp("old")
    root, driver = folder / "root", folder / "libcuda.so.1"
    shutil.copytree(next(PORTABLE.glob("*/sysroot/lib64")), root / "lib64", symlinks=True)
    (root / "tmp").mkdir()
    build = ROOT / "build-portable"
    headers = next(PORTABLE.glob("venv/**/cu13/include")), build / "libraries/usr/include"
    compiler = [PORTABLE / "bin/x86_64-conda-linux-gnu-gcc", "-D_GNU_SOURCE", f"-I{ROOT}"]
    compiler += ["-D__CUDA_API_VERSION_INTERNAL", *(f"-I{path}" for path in headers)]
    run(*compiler, ROOT / "tests/tools/load_modules.c", "-ldl", "-o", root / "load_modules")
    sources = [path for path in ROOT.glob("tests/driver/*.c") if path.stem != "ptx_compiler"]
    # Debian's libelf keeps its last error where no shared library can.
    sources.append(folder / "errors.c")
    sources[-1].write_text("void __libelf_seterrno(int number) {}")
    archives = [*build.glob("meson/*/*.a"), *build.glob("libraries/usr/lib/*/*.a")]
    run(*compiler, f"-I{headers[1]}/x86_64-linux-gnu", "-shared", "-fPIC", "-fvisibility=hidden",
        *sources, "-Wl,-Bsymbolic,-z,defs,--exclude-libs=ALL,--start-group", *archives,
        "-Wl,--end-group", "-pthread", "-ldl", "-lm", "-o", driver)  # fmt: skip
    return SimpleNamespace(root=root, image=("--rootfs", f"{root}:O"), driver=driver)
