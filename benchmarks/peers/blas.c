/* The products, on OpenBLAS or, with -DCUBLAS, on cuBLAS without TF32. Both are column-major, so they are given the
 * transposed product. */

#include "constants.h"

#ifdef CUBLAS
#include <cublas_v2.h>

static cublasHandle_t handle(void) {
    static cublasHandle_t made;
    if (!made) cublasCreate(&made);
    return made;
}

#define PRODUCT(S, s, m, n, k, alpha, a, b, beta, c) \
    cublas##S##gemm(handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &alpha, b, n, a, k, &beta, c, n)
#else
#include <cblas.h>

#define PRODUCT(S, s, m, n, k, alpha, a, b, beta, c) \
    cblas_##s##gemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, m, k, alpha, b, n, a, k, beta, c, n)
#endif

static void product(long m, long n, long k, double alpha, double *a, double *b, double beta, double *c) {
    PRODUCT(D, d, m, n, k, alpha, a, b, beta, c);
}

void peer_gemm(long ni, long nj, long nk, double *c, double *a, double *b) {
    product(ni, nj, nk, ALPHA, a, b, BETA, c);
}

void peer_two_mm(long ni, long nj, long nk, long nl, double *ab, double *a, double *b, double *c, double *d) {
    product(ni, nj, nk, ALPHA, a, b, 0, ab);
    product(ni, nl, nj, 1, ab, c, BETA, d);
}

void peer_three_mm(long ni, long nj, long nk, long nl, long nm, double *e, double *a, double *b, double *f, double *c,
                   double *d, double *g) {
    product(ni, nj, nk, 1, a, b, 0, e);
    product(nj, nl, nm, 1, c, d, 0, f);
    product(ni, nl, nj, 1, e, f, 0, g);
}

void peer_sgemm(long m, long n, long k, float *a, float *b, float *c) {
    float one = 1, zero = 0;
    PRODUCT(S, s, m, n, k, one, a, b, zero, c);
}
