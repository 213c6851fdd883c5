"""`inspect` on wheels and tar files."""

import io
import tarfile
import zipfile

import pytest

from support.paths import WARPGUARD
from support.process import run, warpguard
from support.samples import SOURCE, add, as_json, configure, cubin, digest, gencode, variants
from support.toolkit import nvcc


def wheel(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tar(members, compression=""):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=f"w:{compression}") as archive:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return content.getvalue()


def inspect(folder, content, *flags, **options):
    (folder / "packed").write_bytes(content)
    return as_json("inspect", "--arch", "sm_90", *flags, folder / "packed", **options)


def found(result, folder):
    prefix = f"{folder}/packed/"
    return {item["source"].removeprefix(prefix): item["digest"] for item in result["modules"]}


@pytest.mark.parametrize("kind", ["wheel", "", "gz", "bz2", "xz"])
def test_an_archive_gives_what_its_files_give(kind, tmp_path):
    host = nvcc("sample.o", "-c", "-Xcompiler=-fPIC", *gencode(80, 90), SOURCE)
    (other,) = variants(tmp_path, 1)
    members = {
        "a/README": b"text" * 5000,
        "a/kernels.o": host.read_bytes(),
        "a/empty": b"",
        "a/zeros": bytes(20000),
        "a/größe.cubin": other.read_bytes(),
    }
    result = inspect(tmp_path, wheel(members) if kind == "wheel" else tar(members, kind))
    plain = as_json("inspect", "--arch", "sm_90", host, other)
    digests = [module["digest"] for module in plain["modules"]]
    assert found(result, tmp_path) == {"a/kernels.o": digests[0], "a/größe.cubin": digests[1]}
    assert result["totals"] == plain["totals"]


def test_archives_nest_to_a_limit(tmp_path):
    content = wheel({"k.cubin": cubin().read_bytes()})
    for _ in range(3):
        content = tar({"./in": content}, "gz")
    assert found(inspect(tmp_path, content), tmp_path) == {"in/in/in/k.cubin": digest(cubin())}
    (failure,) = inspect(tmp_path, tar({"in": content}), status=6)["failures"]
    assert "nested" in failure["message"]


def test_nothing_is_written_where_a_member_says(tmp_path):
    (tmp_path / "tmp").mkdir()
    members = dict.fromkeys(["../escaped", f"{tmp_path}/escaped"], cubin().read_bytes())
    result = inspect(tmp_path, tar(members), env={"TMPDIR": tmp_path / "tmp"})
    assert result["module_count"] == 2
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["packed", "tmp"]
    absent = inspect(tmp_path, tar(members), env={"TMPDIR": tmp_path / "absent"}, status=3)
    assert absent["failures"][0]["reason"] == "io-error"


@pytest.mark.parametrize("pack", [wheel, tar, lambda members: tar(members, "gz")])
def test_an_archive_that_is_cut_short_fails(pack, tmp_path):
    content = pack({path.name: path.read_bytes() for path in variants(tmp_path, 3)})
    assert inspect(tmp_path, content[: len(content) // 2], status=3)["failures"]


def test_a_damaged_member_is_named_and_the_rest_is_read(tmp_path):
    content = cubin().read_bytes()
    result = inspect(tmp_path, wheel({"bad": content[:200], "good": content}), status=3)
    assert [failure["file"] for failure in result["failures"]] == [f"{tmp_path}/packed/bad"]
    assert list(found(result, tmp_path)) == ["good"]


def test_a_bomb_stops_at_the_limit(tmp_path):
    with (tmp_path / "hole").open("wb") as hole:
        hole.truncate(1 << 40)
    run("tar", "--sparse", "-czf", "bomb", "hole", cwd=tmp_path)
    (tmp_path / "hole").unlink()
    assert "times its size" in warpguard("inspect", tmp_path / "bomb", status=6).stderr


def test_a_library_rule_names_a_member(tmp_path):
    content = wheel({"pkg/libvendor.so.2": cubin().read_bytes()})
    flags = "--profile", "backward", "--fail-on-gap"
    inspect(tmp_path, content, *flags, status=1)
    inspect(tmp_path, content, *flags, *configure(tmp_path, "accept_gap_in = libvendor.so*"))


def test_only_inspect_opens_an_archive_and_only_a_named_one(tmp_path):
    (tmp_path / "a.whl").write_bytes(wheel({"k.cubin": cubin().read_bytes()}))
    assert "unknown-file" in add(tmp_path / "a.whl", status=3).stderr
    assert "found no GPU code" in warpguard("inspect", tmp_path, status=1).stderr


def test_the_command_needs_no_shared_libarchive():
    needed = run("readelf", "--dynamic", WARPGUARD).stdout
    assert "libc.so" in needed
    assert [name for name in ("archive", "nettle", "lzma", "bz2") if name in needed] == []
