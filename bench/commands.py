"""How the benchmarks run a command whose output they read, and read WarpGuard's log."""

import json
import subprocess
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build"
WARPGUARD = BUILD / "tools" / "warpguard"
SCOUTED = "scouted.jsonl"
EXPLAINED_LINES = 8


def output(*command: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout


def judge(command: str, *arguments: object) -> Any:
    """What `inspect` or `add` says of the cubins in some files. A failure shows in its JSON."""
    words = [WARPGUARD, command, "--json", "--no-ptx", "--no-libraries", *arguments]
    result = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, check=False)
    return json.loads(result.stdout)


def scout(work: Path, warpguard: Path = WARPGUARD) -> list[object]:
    """A launcher that patches nothing, and keeps each module beside the log SCOUTED."""
    options = "--mode", "diagnostic", "--bounds", "off", "--cache", work / "empty"
    return [warpguard, "run", "-q", *options, "--log", work / SCOUTED, "--"]


def add_scouted(work: Path, cache: Path, modes: list[str], warpguard: Path = WARPGUARD) -> None:
    """Uses every core, where auto mode has one for each process."""
    command = [
        str(warpguard),
        "add",
        "-q",
        "--cache",
        str(cache),
        "--from-log",
        str(work / SCOUTED),
    ]
    for process in [subprocess.Popen([*command, "--bounds", mode]) for mode in modes]:
        process.wait()


def events(log: Path, *kinds: str) -> list[Any]:
    """A process that was killed may have left half a line."""
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] in kinds]


def problems(log: Path) -> list[str]:
    """Each faulty instruction, and each module that was refused or not wholly checked, once."""
    found = {}
    for event in events(log, "violation", "refusal", "finding", "miss"):
        digest = event.get("digest", "")[:12]
        place = (event.get("reason"), digest, event.get("section"), event.get("offset"))
        found[place] = " ".join(
            str(part) for part in (*place, event.get("kernel_symbol"), event.get("message")) if part
        )
    return list(found.values())


def explain_gaps(log: Path, cache: Path, mode: str, warpguard: Path = WARPGUARD) -> None:
    """The first gaps of each module that has some. One that was made at run time is not on disk."""
    for digest in {load["digest"] for load in events(log, "load") if load["gaps"]}:
        command = [str(warpguard), "explain", digest, "--cache", str(cache), "--bounds", mode]
        lines = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        told = [line[:240] for line in lines.splitlines() if "accept_gap" not in line]
        print(*told[:EXPLAINED_LINES], sep="\n", flush=True)
