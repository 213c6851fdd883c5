"""The verifier alone, on files that need not have come from the patcher."""

import json

from support.paths import BUILD
from support.process import run


def verdicts(patch, folder, flips=(), manifest=None, patched=None):
    """The verdict on the patch, and then on each mutant with one of the bits `flips` flipped."""
    (folder / "judged.json").write_text(json.dumps(manifest or patch.manifest))
    (folder / "judged.cubin").write_bytes(
        patch.patched.read_bytes() if patched is None else patched
    )
    files = patch.original, folder / "judged.cubin", folder / "judged.json"
    bits = "".join(f"{bit}\n" for bit in flips)
    result = run(BUILD / "tests" / "verify" / "verify_files", *files, input=bits, timeout=900)
    return result.stdout.splitlines()
