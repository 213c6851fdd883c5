"""What one run of the command costs."""

import sys
from dataclasses import dataclass

from support.paths import WARPGUARD
from support.process import run

# A child's peak memory counts its parent's at the fork, so the parent must be a fresh, small one.
LAUNCHER = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


@dataclass
class Cost:
    status: int
    output: str
    seconds: float  # of CPU time
    mebibytes: float  # resident, at the peak

    def __str__(self):
        return f"{self.seconds:.2f} s and {self.mebibytes:.0f} MiB"


def measure(*arguments):
    """Run the command with its address space capped at 2 GiB."""
    result = run(sys.executable, "-IS", "-c", LAUNCHER, WARPGUARD, *arguments)
    *output, figures = result.stdout.splitlines(keepends=True)
    status, seconds, kibibytes = figures.split()
    return Cost(int(status), "".join(output) + result.stderr, float(seconds), int(kibibytes) / 1024)
