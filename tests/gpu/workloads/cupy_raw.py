"""CuPy's own kernels, and a raw one with recursion and a function pointer, all from NVRTC."""

import cupy
from harness import report

SOURCE = """
__device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ int square(int n) { return n * n; }
__device__ int (*table[])(int) = {fibonacci, square};
extern "C" __global__ void apply(int *out) {
    out[threadIdx.x] = table[threadIdx.x % 2](threadIdx.x % 13);
}
"""

out = cupy.zeros(64, dtype=cupy.int32)
cupy.RawKernel(SOURCE, "apply")((1,), (64,), (out,))
assert out[12] == 144 and out[10] == 55 and out[3] == 9
values = cupy.random.RandomState(1).standard_normal((128, 128))
results = {
    "raw": out,
    "elementwise": cupy.sin(values) / cupy.exp(values),
    "reduction": values.sum(axis=0),
    "sort": cupy.sort(values.ravel()),
    "product": values @ values,
}
report({name: value.get() for name, value in results.items()})
