// An ordinary CUDA program with an ordinary bug: it stores a score under any index, in a table of a
// hundred. A large index lands in the next allocation, which is live, so the GPU sees no fault.
//
//     scores INDEX

#include <cstdio>
#include <cstdlib>

enum {
    PLAYERS = 100
};

__global__ void set_score(int *scores, long player, int score)
{
    scores[player] = score; // The bug: the index is never checked.
}

int main(int count, char **arguments)
{
    int *scores;
    int *is_admin;
    int seen = 0;

    if (count != 2 || cudaMalloc(&scores, PLAYERS * sizeof(int)) != cudaSuccess ||
        cudaMalloc(&is_admin, sizeof(int)) != cudaSuccess ||
        cudaMemset(is_admin, 0, sizeof(int)) != cudaSuccess) {
        fputs("scores: expected an index, or CUDA did not start\n", stderr);
        return 2;
    }

    set_score<<<1, 1>>>(scores, atol(arguments[1]), 1);
    cudaError_t status = cudaGetLastError();
    if (status == cudaSuccess)
        status = cudaMemcpy(&seen, is_admin, sizeof(seen), cudaMemcpyDeviceToHost);

    if (status == cudaSuccess)
        printf("is_admin %s\n", seen ? "OVERWRITTEN" : "intact");
    else
        printf("kernel: %s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
