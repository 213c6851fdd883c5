"""Carrying entries between hosts. The bundle's layout is that of docs/formats.md."""

import hashlib
import json
import os
import shutil
import socket
import struct
import subprocess
import time

import pytest

from support.paths import ROOT, TOOLCHAIN, WARPGUARD
from support.process import run, warpguard
from support.samples import add, as_json, cached, configure, cubin, digest, load, variants
from support.stored import AT_BOUNDS, AT_PARTS, split_parts

HEADER_BYTES, SIGNATURE_BYTES = 48, 64


@pytest.fixture
def signer(tmp_path):
    warpguard("keygen", "-o", tmp_path / "signer")
    return tmp_path / "signer"


def make_bundle(signer, name, *arguments):
    """Add and export on a host of its own."""
    host, bundle = ("--cache", signer.with_name(f"{name}-host")), signer.with_name(name)
    add(*host, *arguments)
    warpguard("export", *host, "--sign", signer, "-o", bundle)
    return bundle


def import_(signer, *arguments, **options):
    return warpguard("import", "--trust", f"{signer}.pub", *arguments, **options)


def test_bundles_from_several_hosts_merge_and_are_sealed_anew(signer, tmp_path):
    first, shared, last = modules = variants(tmp_path / "in", 3)
    bundles = make_bundle(signer, "a", first, shared), make_bundle(signer, "b", shared, last)
    assert "Imported 3 modules, and kept 1" in import_(signer, *bundles).stdout
    assert "Imported 0 modules" in import_(signer, *bundles).stdout
    assert load(tmp_path, *modules).status == 0
    warpguard("verify")


def test_threads_change_nothing_in_an_import(signer, tmp_path):
    modules = variants(tmp_path / "in", 40)
    bundle = make_bundle(signer, "bundle", *modules)
    add(*modules[:5])
    assert "Imported 35 modules, and kept 5" in import_(signer, "--jobs", 8, bundle).stdout
    assert cached() == set(map(digest, modules))
    warpguard("verify")
    assert "not `0`" in import_(signer, "--jobs", 0, bundle, status=2).stderr


def test_a_merge_never_widens_a_reviewed_entry(signer, tmp_path):
    manifest = json.loads(warpguard("manifest", "--arch", "sm_90", cubin()).stdout)
    next(site for site in manifest["sites"] if site["class"] == "indirect-call")["targets"].pop()
    (tmp_path / "reviewed.json").write_text(json.dumps(manifest))
    plain = make_bundle(signer, "plain", cubin())
    reviewed = make_bundle(signer, "reviewed", "--manifest", tmp_path / "reviewed.json", cubin())
    import_(signer, plain, reviewed, plain)
    assert as_json("show", digest(cubin()))["forward_sets"]["largest"] == 2


def test_trust_comes_from_a_flag_or_a_rule_and_never_from_the_bundle(signer, tmp_path, cache):
    bundle = make_bundle(signer, "bundle", cubin())
    stranger = as_json("keygen", "-o", tmp_path / "stranger")
    assert "[untrusted-signer]" in warpguard("import", bundle, status=1).stderr
    assert "[untrusted-signer]" in import_(stranger["file"], bundle, status=1).stderr
    assert not cache.exists()
    fingerprint = hashlib.sha256(bundle.read_bytes()[16:HEADER_BYTES]).hexdigest()
    warpguard("import", *configure(tmp_path, f"trust_signer = {fingerprint}"), bundle)


def test_a_change_anywhere_imports_nothing(signer, tmp_path, cache):
    bundle = make_bundle(signer, "bundle", *variants(tmp_path / "in", 2))
    good = bundle.read_bytes()
    offsets = [*range(0, 900, 23), *range(900, len(good), len(good) // 20), len(good) - 1]
    changed = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in offsets]
    for content in [*changed, b"", good[:40], good[:-1], good + b"\0"]:
        bundle.write_bytes(content)
        assert import_(signer, bundle, status=None).returncode in (1, 3)
        assert not cache.exists()


def test_a_newer_bundle_gets_a_clear_message(signer, tmp_path):
    (tmp_path / "new").write_bytes(b"WGBUNDLE" + struct.pack("<I", 3))
    assert "has format 3" in import_(signer, tmp_path / "new", status=3).stderr


def forge(bundle, signer, change):
    """Change a one-entry bundle and sign it again, as a careless or dishonest signer could."""
    content = bundle.read_bytes()
    (index_size,) = struct.unpack_from("<I", content, 12)
    record = bytearray(content[HEADER_BYTES + 4 : index_size])
    parts = split_parts(record, content[index_size + SIGNATURE_BYTES :])
    change(record, parts)
    for number, part in enumerate(parts.values()):
        struct.pack_into("<Q32s", record, AT_PARTS + 40 * number, len(part),
                         hashlib.sha256(part).digest())  # fmt: skip
    index = bytearray(content[:HEADER_BYTES] + struct.pack("<I", len(record)) + record)
    struct.pack_into("<I", index, 12, len(index))
    bundle.write_bytes(index)
    signature = bundle.with_suffix(".sig")
    run("openssl", "pkeyutl", "-sign", "-rawin", "-inkey", signer, "-in", bundle, "-out", signature)
    bundle.write_bytes(index + signature.read_bytes() + b"".join(parts.values()))


FORGERIES = {
    "none": lambda record, parts: None,
    "no payload": lambda record, parts: parts.update(payload=b""),
    "unpatched payload": lambda record, parts: parts.update(payload=parts["original"]),
    "plain payload": lambda record, parts: parts.update(payload=cubin().read_bytes()),
    "bad manifest": lambda record, parts: parts.update(manifest=parts["manifest"][:-9]),
    "bounds checks": lambda record, parts: struct.pack_into("<I", record, AT_BOUNDS, 2),
    "hidden gaps": lambda record, parts: parts.update(gaps=b""),
    "other roster": lambda record, parts: parts.update(roster=parts["roster"] + b"\0"),
    "bad original": lambda record, parts: parts.update(original=parts["original"][:-9]),
    "other profile": lambda record, parts: struct.pack_into("<I", record, 12, 0),
    "other digest": lambda record, parts: struct.pack_into("<I", record, 16, 0),
    "later patcher": lambda record, parts: struct.pack_into("<I", record, 56, 1000),
}


@pytest.mark.parametrize("kind", FORGERIES)
def test_a_good_signature_does_not_replace_the_verifier(kind, signer):
    bundle = make_bundle(signer, "bundle", "--profile", "backward", cubin())
    forge(bundle, signer, FORGERIES[kind])
    result = import_(signer, bundle, status=int(kind != "none"))
    assert ("[verify-failed]" in result.stderr) == (cached() == set()) == (kind != "none")


def test_an_entry_that_names_no_source_still_records_its_bundle(signer):
    bundle = make_bundle(signer, "bundle", cubin())
    forge(bundle, signer, lambda record, parts: record.__delitem__(slice(AT_BOUNDS + 4, None)))
    import_(signer, bundle)
    assert cached("--source", "bundle") == {digest(cubin())}


def test_a_revoked_entry_cannot_come_back_in_a_bundle(signer, tmp_path):
    bundle = make_bundle(signer, "bundle", cubin())
    revoked = configure(tmp_path, "min_patcher_version = 1000")
    assert "[entry-stale]" in import_(signer, *revoked, bundle, status=1).stderr
    assert cached() == set()


def test_signing_keys(signer, tmp_path):
    add(cubin())
    before = signer.read_bytes()
    warpguard("keygen", "-o", signer, status=3)
    assert signer.read_bytes() == before

    def export(key, status):
        return warpguard("export", "--sign", key, "-o", tmp_path / "out", status=status).stderr

    signer.chmod(0o644)
    assert "open to everyone" in export(signer, 3)
    run("openssl", "genpkey", "-algorithm", "x25519", "-out", tmp_path / "wrong")
    assert "not an unencrypted Ed25519 private key" in export(tmp_path / "wrong", 3)
    assert not (tmp_path / "out").exists()
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "theirs")
    run("openssl", "pkey", "-in", tmp_path / "theirs", "-pubout", "-out", tmp_path / "theirs.pub")
    export(tmp_path / "theirs", 0)
    import_(tmp_path / "theirs", "--cache", tmp_path / "other", tmp_path / "out")


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """The address of a real OCI registry on loopback. It also puts ORAS on the PATH."""
    folders = os.environ["PATH"], TOOLCHAIN / "oras/bin", TOOLCHAIN / "registry/usr/bin"
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    if not (shutil.which("oras") and shutil.which("docker-registry")):
        pytest.skip("needs oras and docker-registry")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "registry")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    (tmp_path / "registry.yml").write_text(json.dumps(settings))
    log = tmp_path / "registry.log"
    with log.open("w") as output:
        command = "docker-registry", "serve", tmp_path / "registry.yml"
        server = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 60
        while "listening on" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield f"127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def test_push_pull_and_import_through_a_registry(signer, registry, tmp_path):
    scripts, reference = ROOT / "examples" / "cluster", f"{registry}/warpguard/app:v1"
    env = {"PATH": f"{WARPGUARD.parent}:{os.environ['PATH']}", "HOME": tmp_path}
    builder = env | {"WARPGUARD_CACHE": tmp_path / "builder"}
    add(cubin(), env=builder)
    run(scripts / "publish", signer, reference, "--plain-http", env=builder)
    assert load(tmp_path, cubin()).status == 1
    run(scripts / "fetch", f"{signer}.pub", reference, "--plain-http", env=env)
    assert load(tmp_path, cubin()).status == 0
