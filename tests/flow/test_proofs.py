"""Shared stores in random kernels, whose proofs are tried against every thread's run on the CPU."""

import random
import struct
from collections import Counter

import pytest

from support.paths import BUILD
from support.process import run
from support.sass import INSN, disassemble, elf
from support.toolkit import nvcc

THREADS, WORDS, SIZE_FIELD = 128, 8192, 32
PRELUDE = """
typedef unsigned u;
typedef int s;
#define pick(c, a, b) ((c) ? u(a) : u(b))
#define least(type, a, b) pick(type(a) < type(b), a, b)
#define most(type, a, b) pick(type(a) > type(b), a, b)
"""
KERNEL = """extern "C" __global__ void __launch_bounds__({threads}) k{i}(u n, const u *p) {{
    __shared__ volatile int a[{words}];
    const u t = threadIdx.x, b = blockDim.x, w = p[t];
#define store(index) a[index] = 1
    {body}
}}
"""
# It prints the end of each kernel's furthest store. The top byte of an address is not checked.
SIMULATION = """#include <algorithm>
#include <cstdio>
#include <random>
static u end;
#define store(index) end = std::max(end, u(4 * (index) + RESERVED) % (1 << 24) + 4)
#define __popc __builtin_popcount
#define __umulhi(a, b) u(1UL * u(a) * (b) >> 32)
#define __mulhi(a, b) s(1L * s(a) * (b) >> 32)
{functions}
int main() {{
    for (auto kernel : {{{names}}}) {{
        std::mt19937 random;
        auto any = [&] {{ return u(s(random()) >> random() % 32); }};
        end = 0;
        for (u trial = 0; trial < 300; trial++)
            for (u t = 0, n = trial < 100 ? trial - 30 : any(); t < {threads}; t++)
                kernel(t, trial % 2 ? {threads} : t + 1, n, trial % 3 ? any() : n);
        printf("%u\\n", end);
    }}
}}
"""


class Writer:
    """Makes text that means the same on both processors: nothing signed overflows."""

    def __init__(self, seed):
        self.choose = random.Random(seed)

    def word(self, names, depth):
        choose = self.choose
        if depth == 0:
            return choose.choice([*names, *names[-1:] * 3, "t", f"{choose.randrange(1, 300)}U"])
        left, right = (self.word(names, choose.randrange(depth)) for _ in range(2))
        small, mask, kind = choose.randrange(1, 6), choose.randrange(1, 700), choose.choice("us")
        return choose.choice(
            [f"u({left} {operator} {right})" for operator in "++-*^|&"]
            + [f"u({left} << {small})", f"u({kind}({left}) >> {small})", f"u({left} * {small})"]
            + [f"u({left} << ({right} & {small}))", f"u({kind}({left}) >> ({right} & {5 * small}))"]
            + [f"u({left} & {mask})", f"u({left} & {mask})", f"u({left} - ({left} & {mask}))"]
            + [f"u({kind}({left}) {operator} {mask % 40 + 2})" for operator in "/%"]
            + [f"u(s({left}) % {8 << small})", f"u(__popc({left}))"]
            + [f"u(static_cast<{sign} char>({left}))" for sign in ("signed", "unsigned")]
            + [f"u((1UL * {right} << 32 | {left}) >> {7 * small})"]
            + [f"u(__{choose.choice(['', 'u'])}mulhi({kind}({left}), {mask}))"]
            + [f"{which}({kind}, {left}, {right})" for which in ("least", "least", "most")]
            + [f"pick({self.condition(names, depth - 1)}, {left}, {right})"]
        )

    def condition(self, names, depth):
        choose = self.choose
        if depth and choose.random() < 0.3:
            both = (self.condition(names, depth - 1) for _ in range(2))
            return f"({choose.choice([' && ', ' || ', ' != ']).join(both)})"
        kind, left = choose.choice("us"), self.word(names, choose.randrange(depth + 1))
        right = self.word(names, 1) if depth and choose.random() < 0.3 else choose.randrange(-2, 99)
        how = choose.choice(["<", "<", "<=", ">", ">=", "==", "!="])
        return f"({kind}({left}) {how} {kind}({right}))"

    def loop(self, names):
        choose, i = self.choose, f"i{len(names)}"
        step, turns = choose.choice([1, 1, 2, 3, 4, 32]), choose.randrange(1, 40)
        first = choose.choice(["0", "0", "1", "t", "t / 32", "(n & 7)"])
        end = choose.choice([step * turns, step * turns + 1, "s(n & 31)", "s(least(u, n, 50))"])
        head = choose.choice(
            [
                f"s {i} = {first}; {i} < {end}; {i} += {choose.choice([step, step, 'b'])}",
                f"s {i} = {end}; {i} >= s({first}); {i} -= {step}",
                f"s {i} = 0; {i} != {step * turns}; {i} += {step}",
                f"u {i} = {end}; {i} > 0; {i} /= 2",
                f"u {i} = 1; {i} < b; {i} *= 2",
            ]
        )
        unroll = choose.choice(["1", "1", "2", "4"])
        carried = choose.choice(
            [
                f"x += {choose.randrange(-9, 40)}",
                f"x = pick(x > {turns * 4}, x - {choose.randrange(200)}, x + {step})",
                f"x = {self.word(names, 2)}",
            ]
        )
        body = self.statement([*names, choose.choice([f"u({i})", "x"])])
        return f'_Pragma("unroll {unroll}") for ({head}) {{ {body} {carried}; }}'

    def statement(self, names):
        choose, is_deep = self.choose, len(names) > 5
        kind = choose.random()
        if kind < 0.4 and not is_deep:
            return self.loop(names)
        if kind < 0.7 and not is_deep:
            names = [*names, choose.choice(names)]
            test, rest = self.condition(names, 1), self.statement(names)
            return choose.choice([f"if {test} {{ {rest} }}", f"if (!{test}) return; {rest}"])
        return f"store({self.word(names, choose.randrange(3))});"

    def body(self):
        return f"u x = {self.word(['n', 't'], 1)}; {self.statement(['w', 'n', 'b', 't'])}"


def furthest_ends(bodies, reserved, folder):
    source, program = folder / "simulation.cpp", folder / "simulation"
    functions = (f"static void k{i}(u t, u b, u n, u w) {{ {x} }}\n" for i, x in enumerate(bodies))
    names = ", ".join(f"k{i}" for i in range(len(bodies)))
    source.write_text(
        PRELUDE + SIMULATION.format(functions="".join(functions), names=names, threads=THREADS)
    )
    run("c++", "-w", "-O1", f"-DRESERVED={reserved}", "-o", program, source)
    return [int(line) for line in run(program).stdout.splitlines()]


def are_proved(module, sizes, folder):
    """Whether all of each kernel's shared accesses are, if it has so many static bytes."""
    data, parsed = bytearray(module.read_bytes()), elf(module.read_bytes())
    for index, section in enumerate(parsed.iter_sections()):
        if section.name.startswith(".nv.shared.k"):
            at = parsed["e_shoff"] + index * parsed["e_shentsize"] + SIZE_FIELD
            struct.pack_into("<Q", data, at, sizes[int(section.name.rpartition("k")[2])])
    (folder / "resized.cubin").write_bytes(data)
    proved = [True] * len(sizes)
    described = run(BUILD / "tests" / "flow" / "describe_origins", "all", folder / "resized.cubin")
    for kind, *words in map(str.split, described.stdout.splitlines()):
        if kind == "function" and words[0].startswith("k"):
            kernel = int(words[0][1:])
        elif kind == "access" and words[1] == "shared":
            proved[kernel] &= words[3] == "proved"
    return proved


def try_kernels(bodies, arch, folder):
    """For each: whether it stays in its array, and is proved to; or is proved in a byte less."""
    reserved = 0 if int(arch[3:]) < 90 else 1024
    source = folder / "indexes.cu"
    kernels = (
        KERNEL.format(i=i, body=x, threads=THREADS, words=WORDS) for i, x in enumerate(bodies)
    )
    source.write_text(PRELUDE + "".join(kernels))
    module = nvcc("indexes.cubin", "-cubin", "-w", f"-arch={arch}", source)
    ends, whole = furthest_ends(bodies, reserved, folder), reserved + 4 * WORDS
    in_whole = are_proved(module, [whole] * len(ends), folder)
    in_less = are_proved(module, [max(min(end - 1, whole), 0) for end in ends], folder)
    return [
        "unsound" if end and less else "outside" if end > whole else "proved" if proved else "open"
        for end, proved, less in zip(ends, in_whole, in_less, strict=True)
    ]


USUAL = [
    "if (w < 500) store(w);",
    "if (s(n) < 0 || s(n) > 99) return; store(n * 33 + t);",
    "store(least(u, w, 77));",
    "store(pick(w > 9, 0, w));",
    "store((unsigned char)w >> (n & 3));",
    '_Pragma("unroll 1") for (s i = t; i < 1000; i += 128) store(i);',
    '_Pragma("unroll 1") for (s i = 0; i < 32; i++) store(i * 33 + t);',
    '_Pragma("unroll 4") for (s i = 0; i < 64; i++) store(i * 65 + t);',
    '_Pragma("unroll 1") for (u i = b / 2; i > 0; i /= 2) if (t < i) store(t + i);',
    'u x = 0; _Pragma("unroll 1") for (u i = 0; i < n % 99; i++) '
    "{ store(x + t); x = pick(x >= 512, x - 512, x + 256); }",
]
# Each looks like one of those, and can leave its array.
TEMPTING = [
    "if (s(w) < 500) store(w);",
    "if (w < 500 || n < 500) store(w);",
    "store(least(s, w, 77));",
    "if (w + 9 < 500) store(w * 64);",
    "store(s(static_cast<signed char>(w)) * 8);",
    'u x = n; _Pragma("unroll 1") for (u i = 0; i < b % 9; i++) '
    "{ u y = x; x = w + i; if (x < 9) store(y); }",
]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_the_usual_is_proved_but_nothing_in_a_byte_less_than_a_run_needs(arch, tmp_path):
    writer = Writer(arch)
    bodies = USUAL + TEMPTING + [writer.body() for _ in range(70)]
    verdicts = dict(zip(bodies, try_kernels(bodies, arch, tmp_path), strict=True))
    assert [body for body, verdict in verdicts.items() if verdict == "unsound"] == []
    assert [body for body in USUAL if verdicts[body] != "proved"] == []
    assert [body for body in TEMPTING if verdicts[body] != "outside"] == []
    counts = Counter(verdicts.values())
    assert counts["proved"] > 3 * counts["open"], counts


def test_a_branch_that_goes_by_other_lanes_proves_nothing(tmp_path):
    source = tmp_path / "loop.cu"
    source.write_text(PRELUDE + KERNEL.format(i=0, body=USUAL[5], threads=THREADS, words=WORDS))
    module = nvcc("loop.cubin", "-cubin", "-w", "-arch=sm_90", source)
    data = bytearray(module.read_bytes())
    section = elf(bytes(data)).get_section_by_name(".text.k0")
    lines = disassemble(section.data(), "sm_90")
    (back,) = (i for i, line in enumerate(lines) if line.startswith("@") and "BRA" in line)
    data[section["sh_offset"] + back * INSN + 4] |= 1  # BRA.U
    (tmp_path / "together.cubin").write_bytes(data)
    proved = [are_proved(x, [4 * WORDS], tmp_path) for x in (module, tmp_path / "together.cubin")]
    assert proved == [[True], [False]]
