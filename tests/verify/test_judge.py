"""What the verifier leaves unproved about the judge: that it finds objects, and what it records."""

import random
import struct

import pytest
from verify.test_mutants import SEED

from support import judges as j


def assert_record(trial, violations):
    written = [at for at in range(j.RECORDS, j.RECORDS + 16384, 64) if trial.memory[at + 12]]
    assert len(written) == any(violations)
    for start in written:
        data = struct.pack("<14I", *(trial.memory[start + 4 * i] for i in range(14)))
        address, block, thread, first, end, kind, *rest = struct.unpack("<QIIQQ4IQ", data)
        number = thread & 1023
        wanted, own = trial.accesses[number]
        assert violations[number] and thread == 1 << 31 | 3 << 20 | 2 << 10 | number
        assert block == j.BLOCK[0] + j.GRID[0] * (j.BLOCK[1] + j.GRID[1] * j.BLOCK[2])
        assert address == (wanted % j.WINDOW_BYTES if trial.kind & j.SOUGHT else wanted)
        assert ((first, end) if end else None) == trial.object_of(wanted, own)
        assert kind | j.ROOT_SOUGHT | j.SOUGHT == trial.kind | j.ROOT_SOUGHT | j.SOUGHT
        assert rest == [trial.size, j.OFFSET, trial.judge.section, j.LAUNCH]


def assert_shadow(trial, lane, address, own):
    """It stays, or becomes the object of its own pointer: of the address, if it is lenient."""
    kept = [lane.stack[j.FRAME - j.SHADOW_DEPTH + 4 * i] for i in range(4)]
    kept = struct.unpack("<2Q", struct.pack("<4I", *kept))
    assert kept == own or kept == trial.find(address if trial.kind & j.LENIENT else own[0])
    return kept != own


@pytest.mark.parametrize("arch", j.SLOTS)
def test_the_judge_agrees_with_a_model(arch, tmp_path):
    judge, source = j.Judge(j.checked(arch, tmp_path), "from_memory"), random.Random(SEED)
    passes = failures = kept = 0
    for number in range(150):
        trial = j.Trial(judge, source, (j.TRAP, j.CONTINUE, j.SUPPRESS)[number % 3])
        violations = trial.violations()
        suppresses = trial.mode == j.SUPPRESS and not trial.kind & j.FINAL
        traps = any(violations) and trial.mode != j.CONTINUE and not suppresses
        assert trial.run() == (None if traps else j.BACK)
        assert_record(trial, violations)
        for lane, access, fails in zip(trial.lanes, trial.accesses, violations, strict=True):
            kept += assert_shadow(trial, lane, *access)
            goes_on = access[0] is not None and not (fails and suppresses)
            assert traps or bool(lane.values[f"R{judge.window + 4}"]) == goes_on
            passes, failures = passes + (not fails), failures + fails
    assert min(passes, failures) > 50 and kept > 8
