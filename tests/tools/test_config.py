"""Layers, spellings, mistakes and the lock."""

import json

import pytest

from support.paths import ROOT, WARPGUARD
from support.process import warpguard
from support.samples import LOADER, STANDIN, as_json, configure, cubin, with_own_mounts

DIGEST = "ab" * 32
CLEAN = (
    f"mode = auto\nrequire_exact_returns = true\nlog = /a b/c#d\naccept_gap = {DIGEST}:7:0x1a0\n"
)


def values(shown):
    settings = {key: item["value"] for key, item in shown["settings"].items()}
    return settings, [rule["value"] for rule in shown["rules"]]


def read(folder, content):
    (folder / "saved.conf").write_bytes(content)
    return values(as_json("config", "show", "--config", folder / "saved.conf"))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\ufeff# a comment\r\n" + CLEAN.rstrip(),
        "[WarpGuard]\n" + CLEAN,
        CLEAN.upper().replace("/A B/C#D", "/a b/c#d"),
        CLEAN.replace("true", "Yes").replace("_", "-").replace("0x1a0", "416"),
        CLEAN.replace("= ", '= "').replace("\n", '"  # why\n'),
        CLEAN.replace("= ", "= '").replace("\n", "'\n"),
        CLEAN.replace("\n", " ; why\n"),
        CLEAN.replace("\n", "\t# it's why\n\n  ; more\n"),
        CLEAN.replace(" = ", "=").replace("\n", "  \n \t"),
        CLEAN.replace(" = ", ": "),
        CLEAN.replace(" = ", "\xa0=\xa0").replace("\n", "\n\xa0"),
        "#" + "long " * 2000 + "\n" + CLEAN,
    ],
    ids=lambda text: repr(text[:24]),
)
def test_files_as_people_save_them(saved, tmp_path):
    settings, rules = read(tmp_path, saved.encode())
    assert (settings["mode"], settings["require_exact_returns"]) == ("auto", "true")
    assert (settings["log"], rules) == ("/a b/c#d", [f"{DIGEST}:7:0x1a0"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("mode = strcit", "must be strict, auto or diagnostic, not `strcit`"),
        ("mdoe = strict", "unknown key `mdoe`"),
        ("mode strict", "expected `key = value`"),
        ('mode = "strict', "closing quote is missing"),
        ('mode = "strict" auto', "text follows"),
        ("profile = forward", "already set on line 1"),
        ("cache =", "must be a path"),
        ("min_patcher_version = -1", "whole number"),
        ("min_patcher_version = 4294967296", "whole number"),
        ("require_exact_returns = maybe", "true or false"),
        ("admit_unmodified = abcd", "64 hex digits"),
        (f"accept_gap = {DIGEST}", "DIGEST:SECTION:OFFSET"),
        ("on_gap = allow", "must be refuse or record"),
        ("accept_gap_in = lib/libx.so", "name or its full path"),
        ("accept_gap_in =", "name or its full path"),
        ("accept_gap_reason = odd", "one of unknown-arch, "),
        ("runtime_max_size = 5X", "a size such as"),
        ("runtime_max_size = 99999999T", "a size such as"),
        ("lock = true", "only /etc/warpguard.conf"),
        ("log = /" + "x" * 5000, "longer than"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_gets_its_file_line_and_cause(line, cause, tmp_path):
    flags = configure(tmp_path, f"profile = full\r\n\r\n{line}\r\nlog = fine\r\n")
    message = warpguard("config", "show", *flags, status=4).stderr
    assert f"{flags[1]}:3: " in message
    assert cause in message


@pytest.mark.parametrize(("text", "count"), [("12", 12), ("500M", 5 * 10**8), ("5gb", 5 * 10**9)])
def test_sizes_take_a_unit(text, count, tmp_path):
    assert read(tmp_path, f"runtime_max_size = {text}".encode())[0]["runtime_max_size"] == str(
        count
    )


def test_an_unreadable_file_is_an_error(tmp_path):
    (tmp_path / "wide.conf").write_bytes(CLEAN.encode("utf-16"))
    for name, cause in ("wide.conf", "save it as UTF-8"), ("none", "No such"), (".", "regular"):
        assert cause in warpguard("list", "--config", tmp_path / name, status=4).stderr
    (tmp_path / "xdg-config").mkdir()
    (tmp_path / "xdg-config" / "warpguard.conf").symlink_to("moved")
    warpguard("list", status=4)


def test_what_show_prints_reads_back_the_same(tmp_path):
    expected = read(tmp_path, CLEAN.encode())
    shown = warpguard("config", "show", "--config", tmp_path / "saved.conf").stdout
    assert read(tmp_path, shown.replace("lock =", "# lock =").encode()) == expected


@pytest.mark.parametrize(
    ("name", "mode"), [("strict", "strict"), ("hardened", "strict"), ("diagnostic", "diagnostic")]
)
def test_the_shipped_configs_are_valid_as_system_files(name, mode, tmp_path):
    text = (ROOT / "examples" / f"{name}.conf").read_text()
    shown = json.loads(under_system_file(tmp_path, text, "config", "show", "--json").stdout)
    assert shown["settings"]["mode"]["value"] == mode
    assert shown["settings"]["bounds"]["value"] == ("writes" if name == "hardened" else "off")


def under_system_file(folder, text, *arguments, env=None, **options):
    (folder / "system.conf").write_text(text)
    script = 'mount -t tmpfs tmpfs /etc; cp "$1" /etc/warpguard.conf; shift; exec "$@"'
    env = {"WARPGUARD_CACHE": ""} | (env or {})
    return with_own_mounts(
        script, folder / "system.conf", WARPGUARD, *arguments, env=env, **options
    )


def test_each_layer_overrides_the_one_before(tmp_path):
    user_file = tmp_path / "xdg-config" / "warpguard.conf"
    user_file.parent.mkdir()
    user_file.write_text("cache = relative\nprofile = forward\nmode = auto\n")
    system = "driver = /system\ncache = /system\n"
    env = {"WARPGUARD_PROFILE": "backward", "WARPGUARD_MODE": "strict"}
    result = under_system_file(
        tmp_path, system, "config", "show", "--json", "--mode", "diagnostic", env=env
    )
    shown = {
        key: tuple(item.values()) for key, item in json.loads(result.stdout)["settings"].items()
    }
    assert shown["lock"] == ("false", "default")
    assert shown["driver"] == ("/system", "/etc/warpguard.conf:1")
    assert shown["cache"] == (str(user_file.parent / "relative"), f"{user_file}:1")
    assert shown["profile"] == ("backward", "$WARPGUARD_PROFILE")
    assert shown["mode"] == ("diagnostic", "--mode")


LOCKED = """lock = true
mode = auto
profile = backward
require_exact_returns = true
min_patcher_version = 2
require_shim = true
guard = on
bounds = all
suppress_writes = true
cache = /srv/cache
log = /srv/log
"""


@pytest.mark.parametrize(
    "line",
    [
        "mode = diagnostic",
        "on_gap = record",
        "profile = forward",
        "require_exact_returns = false",
        "min_patcher_version = 1",
        "require_shim = false",
        "bounds = writes",
        "suppress_writes = false",
        "guard = off",
        "guard_fences = off",
        "cache = /tmp/mine",
        "key_file = /tmp/mine",
        "log = /dev/null",
        f"admit_unmodified = {DIGEST}",
        f"accept_gap = {DIGEST}:1:0",
        "accept_gap_in = libx.so",
        "accept_gap_reason = profile",
        f"trust_signer = {DIGEST}",
    ],
    ids=lambda line: line.split()[0],
)
def test_nothing_later_weakens_a_locked_file(line, tmp_path):
    command = "config", "show", *configure(tmp_path, line)
    result = under_system_file(tmp_path, LOCKED, *command, status=4)
    assert "locked at /etc/warpguard.conf:1 [config-locked]" in result.stderr
    under_system_file(tmp_path, LOCKED.replace("lock = true", ""), *command)


def test_a_locked_file_can_be_tightened_and_still_runs_programs(tmp_path):
    tighter = "mode = strict\nprofile = full\nmin_patcher_version = 3\ncache = /srv/cache\n"
    under_system_file(tmp_path, LOCKED, "config", "show", *configure(tmp_path, tighter))
    locked = f"lock = true\nmode = auto\ncache = {tmp_path}/shared\ndriver = {STANDIN}\n"
    assert "1 patched" in under_system_file(tmp_path, locked, "run", LOADER, 1, cubin()).stderr


def test_the_lock_binds_flags_and_the_shim_itself(tmp_path):
    locked = f"lock = true\ndriver = {STANDIN}\n"
    under_system_file(tmp_path, locked, "run", "--mode", "auto", "true", status=4)
    under_system_file(tmp_path, locked, "run", "--on-gap", "record", "true", status=4)
    weakened = "env", "WARPGUARD_MODE=diagnostic", LOADER, 1, cubin()
    result = under_system_file(tmp_path, locked, "run", *weakened, status=None)
    assert result.returncode != 0
    assert "[config-locked]" in result.stderr

    warpguard("keygen", "-o", tmp_path / "signer")
    under_system_file(tmp_path, locked, "import", "--trust", tmp_path / "signer.pub", "x", status=4)
