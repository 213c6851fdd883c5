"""Each way in which the table and nvdisasm can differ about one instruction."""

import fnmatch
import re
from collections.abc import Iterator

from proof.nvdisasm import Marks
from proof.table import FILES, NONE, SPACES, Access, Description, name
from proof.text import Text, registers

FLOWS = {  # of sass/transfer.h: without a register or a constant, and with one
    "BRA": (1, 1), "CALL": (2, 3), "BRX": (4, 4), "BRXU": (4, 4), "JMX": (4, 4), "JMXU": (4, 4),
    "JMP": (8, 4), "RET": (5, 5), "EXIT": (6, 6), "BPT": (7, 7),
}  # fmt: skip
THROUGH_PAIR = ("CALL", "BRX", "BRXU", "JMX", "JMXU", "RET")
BRACKETS = re.compile(r"(\w*)(?:\[(0x\w+|UR\w+)\])?\[([^\]]*)\]")
# The space, and whether it loads and stores, of instructions with one address that a lane gives.
KINDS = {
    "LDG": "global l", "LDGMC": "global l", "STG": "global s", "ATOMG": "global ls",
    "RED": "global ls", "REDG": "global ls", "LD": "generic l", "ST": "generic s",
    "ATOM": "generic ls", "LDS": "shared l", "LDSM": "shared l", "STS": "shared s",
    "STSM": "shared s", "STAS": "shared s", "ATOMS": "shared ls", "REDAS": "shared ls",
    "LDL": "local l", "STL": "local s", "LDC": "constant l",
}  # fmt: skip


def is_charted(ours: Description) -> bool:
    """The chart follows control, and at a call it shows what a callee may do."""
    return not ours["flow"] and ours["mnemonic"] != "BSSY"


def marks_in_text(text: Text) -> Marks:
    read = set(registers(text.whole))
    if text.name in THROUGH_PAIR:
        read |= {number + 1 for number in read if number < FILES["P"]}
    return read, set()


def run_from(operand: str, count: int) -> set[int]:
    return {first + i for first in registers(operand) for i in range(count)}


def texture_marks(text: Text) -> Marks:
    """From sm_100 the chart has one register for each of the later vectors, whatever they hold."""
    operands = [operand for operand in text.operands if not re.fullmatch(r"P\d", operand)]
    mask = int(operands[-1], 16) if operands[-1].startswith("0x") else 0xF
    last = max(mask.bit_count() - 2, 0)
    written = run_from(operands[0], (last + 1) // 2 if text.has("F16") else last)
    others = sum(map(text.has, ("LB", "LL", "AOFFI", "DC", "MS", "PTP", "PTP")))
    read = run_from(operands[3], others) if text.name != "TXD" else set()
    return read | run_from(next(o for o in operands if o.startswith("UR")), 2), written


def corrected(sm: int, text: Text, marks: Marks) -> Marks:
    """The chart, with what it leaves out or gets wrong put right from the text.

    tests/sass/test_compiled.py shows from the compiler's own code that these are right.
    """
    read, written = map(set, marks)
    if sm >= 100 and text.name in ("TEX", "TLD", "TLD4", "TXD", "TXQ"):
        more_read, more_written = texture_marks(text)
        read, written = read | more_read, written | more_written
    if text.has("GATHER4", "SCATTER4"):  # it counts two coordinates, and there are five
        addresses = {"UTMALDG": 2, "UTMASTG": 1, "UTMAREDG": 1}.get(text.name, 0)
        read |= run_from(text.operands[0], addresses + 5)
    if text.has("SF"):  # it has no columns past UR62, and this one's field is in two parts
        read |= set(registers(" ".join(text.operands[4:])))
    if text.name == "MOV" and len(text.operands) == 3:  # some lanes keep what they had
        read |= written
    if text.name == "R2UR" and text.has("OR"):
        read |= set(registers(text.operands[0]))
    if text.name in ("P2R", "R2P", "UP2UR", "UR2UP"):  # it ignores PR
        given = text.operands[3 if text.name.endswith("R") else 2 :] or ["0xff"]
        fixed = given[0].startswith(("0x", "-0x"))
        mask = int(given[0], 16) if fixed else 0x7F
        first = FILES["UP" if text.name.startswith("U") else "P"]
        masked = {first + bit for bit in range(7) if mask >> bit & 1}
        written |= masked if text.name.endswith("P") else set()
        read |= masked if text.name.endswith("R") or not fixed else set()
    if text.name in ("LD", "LDG", "LDGSTS") and re.fullmatch(r"!?P\d", text.operands[-1]):
        written -= set(registers(text.operands[-1]))  # it takes this condition for a result too
    return read, written


def names(numbers: set[int]) -> str:
    return " ".join(map(name, sorted(numbers))) or "nothing"


def compare_registers(ours: Description, marks: Marks) -> Iterator[str]:
    for verb, theirs in zip(("reads", "writes"), marks, strict=True):
        if (mine := set(ours[verb])) != theirs:
            yield f"{verb} lacks {names(theirs - mine)} and has extra {names(mine - theirs)}"


def compare_names(ours: Description, text: Text) -> Iterator[str]:
    mnemonic, *modifiers = ours["mnemonic"].split(".")
    if not fnmatch.fnmatchcase(text.name, mnemonic) or not set(modifiers) <= set(text.modifiers):
        yield "mnemonic"
    if missing := set(registers(text.whole)) - {*ours["reads"], *ours["writes"]}:
        yield f"operands lack {names(missing)}"
    if text.guard and not ours["text"].startswith(f"{text.guard} "):
        yield "guard"
    if text.name == "USETMAXREG":
        theirs = int(text.operands[-1], 16), text.has("TRY_ALLOC")
        if (ours["limit"], ours["raises"]) != theirs:
            yield "register limit"


def compare_control(ours: Description, text: Text, offset: int) -> Iterator[str]:
    indirect = any(re.match(r"U?R|c\[", operand) for operand in text.operands)
    flow = FLOWS.get(text.name, (0, 0))[indirect]
    if text.name == "WARPSYNC" and text.has("COLLECTIVE"):
        flow = FLOWS["BRA"][0]
    if ours["flow"] != flow:
        yield "flow"
    place = None
    if text.name in ("BRX", "BRXU"):  # printed as it is stored, and not at all if zero
        distance = text.operands[-1] if "0x" in text.operands[-1] else "0"
        place = offset + 16 + int(distance, 16)
    elif text.name in ("LEPC", "ULEPC"):
        place = int(text.operands[1], 16) if len(text.operands) > 1 else offset
    elif text.name in ("BRA", "BSSY") or text.has("REL", "COLLECTIVE"):
        place = int(text.operands[-1], 16)
    if (ours["referred"] if ours["reference"] else None) != place:
        yield "reference"


def address_in(brackets: str) -> tuple[int, int, int, int]:
    """The base, its scale, the uniform base and the offset."""
    base = uniform = NONE
    scale, offset = 1, 0
    for part in filter(None, brackets.split("+")):
        if "0x" in part:
            offset = int(part, 16)
        elif part.startswith("U"):
            uniform = [*registers(part), NONE][0]
        else:
            base = [*registers(part), NONE][0]
            scale = int(part.partition(".X")[2] or 1)
    return base, scale, uniform, offset


def size_in(text: Text) -> int:
    if text.name in ("LDSM", "STSM"):
        return 16
    for modifier in text.modifiers:
        if match := re.fullmatch(r"(?:[USF]|BF)?(8|16|32|64|128|256)(?:x(\d+))?", modifier):
            return int(match[1]) * int(match[2] or 1) // 8
        if match := re.fullmatch(r"E\dM\dx(\d+)", modifier):
            return int(match[1])
    return 4


def compare_accesses(ours: Description, text: Text, read: set[int]) -> Iterator[str]:
    accesses = [Access(*access) for access in ours["accesses"]]
    printed = [match for operand in text.operands if (match := BRACKETS.match(operand))]
    if text.name in KINDS and len(accesses) != 1 or text.name == "LDGSTS" and len(accesses) != 2:
        yield "count of accesses"
    for access in () if text.name.startswith(("TEX", "TLD", "TXD", "SU")) else accesses:
        scale = access.scale if access.base != NONE else 1
        mine = access.base, scale, access.uniform, access.offset
        match = next((match for match in printed if same(address_in(match[3]), mine)), None)
        if not match:
            yield "address"
        elif match[1] == "c" and int(match[2], 16) != access.bank:
            yield "bank"
        elif access.base != NONE and (access.base + 1 in read) != (access.base_words == 2):
            yield "width of the base"
        if text.name in KINDS:
            kind = f"{SPACES[access.space]} {'l' * access.loads}{'s' * access.stores}"
            if kind != KINDS[text.name]:
                yield "kind of access"
        if text.name in (*KINDS, "LDGSTS", "ULDC", "LDCU") and access.size != size_in(text):
            yield "size of access"


def same(theirs: tuple[int, int, int, int], mine: tuple[int, int, int, int]) -> bool:
    base, scale, uniform, offset = theirs
    if base == uniform == NONE and offset < 0:  # it may print a bare address with its field's sign
        offset = next(
            (mine[3] for bits in (16, 17, 24, 32) if mine[3] - offset == 1 << bits), offset
        )
    return (base, scale if base != NONE else 1, uniform, offset) == mine


def compare_stored(ours: Description, text: Text) -> Iterator[str]:
    expected = []
    if text.name in ("ST", "STG", "STL", "STS") and not text.has("256"):
        data = registers(text.operands[-1])
        expected = [data[0] + word if data else 255 for word in range(size_in(text) // 4)]
    if ours["stored"] != expected:
        yield "stored registers"


def differences(ours: Description, text: Text, marks: Marks, offset: int) -> list[str]:
    return [
        *compare_registers(ours, marks),
        *compare_names(ours, text),
        *compare_control(ours, text, offset),
        *compare_accesses(ours, text, marks[0]),
        *compare_stored(ours, text),
    ]
