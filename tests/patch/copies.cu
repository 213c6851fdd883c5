// One copy through a map that is chosen as the kernel runs, and one run of bytes.
#include <cuda.h>

struct Maps {
    CUtensorMap maps[2];
};

extern "C" __global__ void copies(const __grid_constant__ Maps maps, int which, char *run,
                                  unsigned tile, unsigned bytes)
{
    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(
            &maps.maps[which]),
        "r"(which), "r"(bytes), "r"(tile)
        : "memory");
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(run),
                 "r"(tile), "r"(bytes)
                 : "memory");
}
