// An ordinary CUDA program with an ordinary bug: it copies a message of any length into a buffer of
// eight words on the GPU's stack. A longer message overwrites a saved return address.
//
//     checksum WORD...

#include <cstdio>
#include <cstdlib>

enum {
    BUFFER_WORDS = 8,
    MESSAGE_WORDS = 64
};

struct Message {
    unsigned length;
    unsigned words[MESSAGE_WORDS];
};

struct Outcome {
    unsigned checksum;
    unsigned marker;
};

// In host memory, so that it can be read even after a trap.
__device__ volatile Outcome *outcome;

// No input is meant to reach this. It stands for whatever code an attacker would like to run.
extern "C" __device__ __noinline__ void set_marker()
{
    outcome->marker = 1;
    __threadfence_system();
    asm volatile("exit;");
}

__device__ __noinline__ unsigned checksum(const Message *message, unsigned rounds)
{
    volatile unsigned buffer[BUFFER_WORDS] = {};
    unsigned sum = rounds ? checksum(message, rounds - 1) : 0;

    for (unsigned i = 0; i < message->length; i++) // The bug: the length is never checked.
        buffer[i] = message->words[i];
    for (unsigned i = 0; i < BUFFER_WORDS; i++)
        sum = sum * 31 + buffer[i];
    return sum;
}

__global__ void process(const Message *message, Outcome *result, unsigned rounds, bool privileged)
{
    outcome = result;
    if (privileged)
        set_marker();
    result->checksum = checksum(message, rounds);
}

int main(int count, char **arguments)
{
    Message *message;
    Outcome *result;

    if (count - 1 > MESSAGE_WORDS || cudaMallocHost(&message, sizeof(*message)) != cudaSuccess ||
        cudaMallocHost(&result, sizeof(*result)) != cudaSuccess) {
        fputs("checksum: too many words, or CUDA did not start\n", stderr);
        return 2;
    }
    message->length = count - 1;
    for (int i = 1; i < count; i++)
        message->words[i - 1] = strtoul(arguments[i], nullptr, 0);
    *result = {};

    process<<<1, 1>>>(message, result, 0, false);
    cudaError_t status = cudaGetLastError();
    if (status == cudaSuccess)
        status = cudaDeviceSynchronize();

    printf("checksum %08x, marker %s, kernel: %s\n", result->checksum,
           result->marker ? "WRITTEN" : "not written", cudaGetErrorString(status));
    return status != cudaSuccess;
}
