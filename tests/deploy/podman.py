"""podman, with a store of its own. It needs root."""

import contextlib
import json
import os
import time
from pathlib import Path

from support.process import run

BASE = "docker.io/library/debian:bookworm-slim"
DRIVER = "/usr/lib/x86_64-linux-gnu/libcuda.so.1"


class Podman:
    def __init__(self, folder):
        self.folder = folder
        # By default it raises limits, which a test that is itself in a container may not do.
        # crun refuses a host with both versions of cgroups.
        settings = '[containers]\ndefault_ulimits = []\n[engine]\nruntime = "runc"\n'
        (folder / "containers.conf").write_text(settings)

    def __call__(self, *arguments, **options):
        store = [f"--{name}={self.folder / name}" for name in ("root", "runroot", "tmpdir")]
        env = {"CONTAINERS_CONF": self.folder / "containers.conf"}
        return run("podman", *store, *arguments, env=env, **options)

    def run(self, *arguments, **options):
        return self("run", "--rm", "--network=none", *arguments, **options)

    @contextlib.contextmanager
    def started(self, *arguments, network="none"):
        """The id of a container that runs meanwhile."""
        container = self("run", "--detach", f"--network={network}", *arguments).stdout.strip()
        try:
            yield container
        finally:
            self("rm", "--force", "--time=0", container)


@contextlib.contextmanager
def installed(spec):
    """The flag that asks for a CDI spec's device, while the spec lies where podman looks."""
    name = spec["devices"][0]["name"] = f"test{os.getpid()}"
    path = Path("/run/cdi", f"{spec['kind'].replace('/', '-')}-{name}.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(spec))
    try:
        yield f"--device={spec['kind']}={name}"
    finally:
        path.unlink()


def gpu_spec(driver):
    """Puts a driver where NVIDIA's spec would."""
    mount = {"hostPath": str(driver), "containerPath": DRIVER, "options": ["bind", "ro"]}
    device = {"containerEdits": {"mounts": [mount]}}
    return {"cdiVersion": "0.5.0", "kind": "standin/gpu", "devices": [device]}


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)
