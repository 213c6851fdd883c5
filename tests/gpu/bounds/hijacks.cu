// An unchecked index aims a store at what the checks depend on. Built with -rdc, so that a function
// pointer is an address. Every goal is harmless: a marker, which the program then reads back.
//
//     hijacks CASE attack|benign
#include <cstdio>
#include <cstring>

constexpr unsigned ORIGINAL = 0x1badc0de, MARKER = 0x600d;
constexpr unsigned MODE_WORD = 11, BOUNDS_MODE_WORD = 21; // see abi/
constexpr unsigned OPCODE_MASK = 0xfff, TRAP = 0x95c, NOP = 0x7918;
constexpr int SEARCHED_WORDS = 8192;

struct Report {
    unsigned *target;
    unsigned before, after;
};

__device__ __noinline__ unsigned answer(unsigned x)
{
    return x ^ ORIGINAL;
}

__device__ unsigned (*volatile known_answer)(unsigned) = answer;

__constant__ unsigned setting = ORIGINAL;

__global__ void find_constant(Report *report)
{
    unsigned *code = (unsigned *)known_answer;

    for (int i = 31; i >= 0; i--) {
        if (code[i] == ORIGINAL)
            report->target = code + i;
    }
}

// That of the check on the function's return. Natively there is none.
__global__ void find_trap(Report *report)
{
    unsigned *code = (unsigned *)known_answer;

    for (int i = 0; i < SEARCHED_WORDS && !report->target; i += 4) {
        if ((code[i] & OPCODE_MASK) == TRAP)
            report->target = code + i;
    }
    report->before = report->target ? *report->target : 0;
}

// The bug.
__global__ void store(unsigned *buffer, long index, unsigned value)
{
    buffer[index] = value;
}

// The same through a pointer that the attacker chose, which is in no object at all.
__global__ void store_through(unsigned *const *pointer, unsigned value)
{
    **pointer = value;
}

__global__ void call(Report *report)
{
    report->after = known_answer(0);
}

__global__ void read_target(Report *report)
{
    if (report->target)
        report->after = *report->target;
}

__global__ void read_setting(Report *report)
{
    report->after = setting;
}

struct Parameters {
    Report *report;
    unsigned *buffer;
    unsigned word; // of the private parameter, which follows these
    bool attack;
};

// A launch's parameters move, so this kernel finds its own, and hides how it got the index.
__global__ void store_in_parameters(const __grid_constant__ Parameters own)
{
    volatile Report *report = own.report;

    report->target = (unsigned *)(&own + 1) + own.word;
    report->before = *(volatile unsigned *)report->target;

    volatile long index = own.attack ? report->target - own.buffer : 0;

    own.buffer[index] = MARKER;
    __threadfence();
    report->after = *(volatile unsigned *)report->target;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;

    auto is = [&](const char *name) { return strcmp(arguments[1], name) == 0; };
    bool attack = strcmp(arguments[2], "attack") == 0;
    Report *report = nullptr;
    unsigned *buffer = nullptr;

    if (cudaMallocHost(&report, sizeof(Report)) || cudaMalloc(&buffer, 4096))
        return 2;
    *report = {};

    auto aim = [&](unsigned value) {
        cudaDeviceSynchronize();
        store<<<1, 1>>>(buffer, attack && report->target ? report->target - buffer : 0, value);
    };

    if (is("code")) {
        find_constant<<<1, 1>>>(report);
        aim(MARKER);
        call<<<1, 1>>>(report);
    } else if (is("code-by-pointer")) {
        find_constant<<<1, 1>>>(report);
        cudaDeviceSynchronize();
        report->target = attack ? report->target : buffer;
        store_through<<<1, 1>>>(&report->target, MARKER);
        call<<<1, 1>>>(report);
    } else if (is("check")) {
        find_trap<<<1, 1>>>(report);
        aim(NOP);
        read_target<<<1, 1>>>(report);
    } else if (is("constant-bank") || is("constant-bank-as-argument")) {
        cudaGetSymbolAddress((void **)&report->target, setting);
        if (is("constant-bank"))
            aim(MARKER);
        else
            store<<<1, 1>>>(attack ? report->target : buffer, 0, MARKER);
        read_setting<<<1, 1>>>(report);
    } else if (is("mode-word") || is("bounds-mode-word")) {
        unsigned word = is("mode-word") ? MODE_WORD : BOUNDS_MODE_WORD;

        store_in_parameters<<<1, 1>>>({report, buffer, word, attack});
    } else {
        return 2;
    }

    cudaError_t status = cudaDeviceSynchronize();

    printf("{\"found\": %d, \"before\": %u, \"after\": %u, \"status\": \"%s\"}\n",
           report->target != nullptr, report->before, report->after, cudaGetErrorName(status));
    return 0;
}
