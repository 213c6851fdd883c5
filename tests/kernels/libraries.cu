// Calls cuRAND and cuBLAS routines whose kernels have returns, and prints a hash of each result.
#include "harness.cuh"

#include <cublas_v2.h>
#include <curand.h>
#include <initializer_list>

#define LIBRARY(call) CHECK((call) == 0 ? cudaSuccess : cudaErrorUnknown)

int main()
{
    constexpr int SIDE = 256;
    constexpr size_t COUNT = SIDE * SIDE;
    const double one = 1;
    const double zero = 0;
    curandGenerator_t random;
    cublasHandle_t blas;
    double *a, *b, *c;
    double norm;

    for (double **matrix : {&a, &b, &c})
        CHECK(cudaMalloc(matrix, COUNT * sizeof(double)));
    LIBRARY(curandCreateGenerator(&random, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    LIBRARY(curandSetPseudoRandomGeneratorSeed(random, 42));
    LIBRARY(curandGenerateNormalDouble(random, a, COUNT, 0, 0.01));
    print_hash("normal", a, 2 * COUNT);
    LIBRARY(curandGenerateLogNormalDouble(random, b, COUNT, 0, 1));
    print_hash("log_normal", b, 2 * COUNT);
    LIBRARY(curandGeneratePoisson(random, reinterpret_cast<unsigned *>(c), COUNT, 5000));
    print_hash("poisson", c, COUNT);

    LIBRARY(cublasCreate(&blas));
    LIBRARY(cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, SIDE, SIDE, SIDE, &one, a, SIDE, b, SIDE,
                        &zero, c, SIDE));
    print_hash("gemm", c, 2 * COUNT);
    LIBRARY(cublasDnrm2(blas, COUNT, c, 1, &norm));
    printf("nrm2 %a\n", norm);
    LIBRARY(cublasDtrsm(blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N,
                        CUBLAS_DIAG_NON_UNIT, 48, SIDE, &one, b, SIDE, c, SIDE));
    print_hash("trsm", c, 2 * COUNT);
    LIBRARY(cublasDtrsv(blas, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, 64, b,
                        SIDE, a, 1));
    print_hash("trsv", a, 2 * COUNT);
}
