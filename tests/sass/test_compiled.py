"""The table against the compiler, for instructions of which nvdisasm's chart is wrong.

The compiler loads no register that nothing reads, and reads none that nothing wrote. So if the
table missed an operand, one of the two would seem to happen.
"""

import pytest

from support.forms import ARCHS, described, rare_cubins

STACK_POINTER, FIRST_UNIFORM, FIRST_PREDICATE = 1, 256, 368
WITH_GROUPS = ("TEX", "TLD", "TXD", "SU", "UTMA", "UBLK", "UTC", "UMEM", "HGMMA", "IGMMA", "QGMMA")
JUMP, CALLS = 1, (2, 3, 5)  # of enum sass_flow; the last is a return


def successors(code, i):
    instruction = code[i]
    text = instruction["text"]
    always = text.startswith(("BRA PT, 0x", "EXIT PT"))
    targets = [instruction["referred"] // 16] if instruction["flow"] == JUMP else []
    return targets + [i + 1] * (not always and i + 1 < len(code))


def live_before(code):
    """A conditional write ends no life, so what is only written so is alive from the start."""
    live = [set() for _ in code]
    changed = True
    while changed:
        changed = False
        for i in reversed(range(len(code))):
            after = set().union(*(live[j] for j in successors(code, i)))
            ended = set() if code[i]["text"].startswith("@") else set(code[i]["writes"])
            before = after - ended | set(code[i]["reads"])
            before |= set(range(FIRST_PREDICATE)) if code[i]["flow"] in CALLS else set()
            changed |= before != live[i]
            live[i] = before
    return live


def missed_reads(code):
    """Instructions whose group of registers ends just before a value that nothing reads."""
    live = live_before(code)
    unread = set()
    for i, instruction in enumerate(code[:-1]):
        if instruction["mnemonic"].startswith(WITH_GROUPS):
            yield from (instruction["text"] for n in instruction["reads"] if n + 1 in unread)
        results = {number for number in instruction["writes"] if number < FIRST_PREDICATE}
        unread -= results
        if instruction["mnemonic"] in ("R2UR", "UMOV", "MOV", "IMAD", "LDG", "LOP3"):
            unread |= results - live[i + 1] - {STACK_POINTER} if len(results) == 1 else set()


def missed_writes(code):
    """Registers that are read though nothing wrote them."""
    if any(instruction["flow"] in CALLS for instruction in code):
        return set()
    conditional = {n for each in code if each["text"].startswith("@") for n in each["writes"]}
    return {number for number in live_before(code)[0] - conditional if number < FIRST_PREDICATE}


def kernels(arch):
    return {name: code for cubin in rare_cubins(arch) for name, code in described(cubin, arch)}


@pytest.mark.parametrize("arch", ARCHS)
def test_no_operand_is_missed(arch):
    for name, code in kernels(arch).items():
        assert all(code), name
        assert list(missed_reads(code)) == [], name
        assert missed_writes(code) == set(), name


@pytest.mark.parametrize(
    ("mnemonic", "side", "limit", "find"),
    [
        ("UTMALDG", "reads", FIRST_PREDICATE, missed_reads),
        ("TEX", "reads", FIRST_UNIFORM, missed_reads),
        ("TEX", "writes", FIRST_UNIFORM, missed_writes),
    ],
)
def test_a_shortened_operand_would_be_noticed(mnemonic, side, limit, find):
    found = []
    for code in kernels("sm_100a").values():
        for instruction in code:
            if instruction["mnemonic"] == mnemonic:
                last = max((n for n in instruction[side] if n < limit), default=None)
                instruction[side] = [n for n in instruction[side] if n != last]
        found += find(code)
    assert found
