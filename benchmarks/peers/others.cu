// The kernels that are not PolyBench's.

#include "threads.cuh"

using In = const float *__restrict__;
using Out = float *__restrict__;

PEER peer_saxpy(int n, In x, Out y) {
    each(n, BODY(int i) { y[i] += 1.5f * x[i]; });
}

PEER peer_softmax(int m, int n, In x, Out y) {
    float *largest = scratch<float>(2 * m), *total = largest + m;
    reduce_rows(m, n, -INFINITY, Largest(), BODY(int i, int j) { return x[i * n + j]; },
                BODY(int i, float value) { largest[i] = value; });
    reduce_rows(m, n, 0.0f, Sum(), BODY(int i, int j) { return expf(x[i * n + j] - largest[i]); },
                BODY(int i, float value) { total[i] = value; });
    each(m, n, BODY(int i, int j) { y[i * n + j] = expf(x[i * n + j] - largest[i]) / total[i]; });
}

PEER peer_convolution(int h, int w, int k, In image, In filter, Out out) {
    each(h, w, BODY(int y, int x) {
        float sum = 0;
        for (int i = 0; i < k; i++)
            for (int j = 0; j < k; j++) sum += image[(y + i) * (w + k - 1) + x + j] * filter[i * k + j];
        out[y * w + x] = sum;
    });
}

PEER peer_nbody(int n, In x, In y, In z, In mass, Out ax, Out ay, Out az) {
    each(n, BODY(int i) {
        float sx = 0, sy = 0, sz = 0;
        for (int j = 0; j < n; j++) {
            float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
            float squared = dx * dx + dy * dy + dz * dz + 0.01f, pull = mass[j] / (squared * sqrtf(squared));
            sx += dx * pull, sy += dy * pull, sz += dz * pull;
        }
        ax[i] = sx, ay[i] = sy, az[i] = sz;
    });
}

PEER peer_black_scholes(int n, In spot, In strike, In years, Out call, Out put) {
    each(n, BODY(int i) { price(spot[i], strike[i], years[i], &call[i], &put[i]); });
}

PEER peer_spmv(int n, const unsigned *starts, const unsigned *columns, In values, In x, Out y) {
    each(n, BODY(int i) {
        float sum = 0;
        for (unsigned at = starts[i]; at < starts[i + 1]; at++) sum += values[at] * x[columns[at]];
        y[i] = sum;
    });
}

PEER peer_sgemm(int m, int n, int k, In a, In b, Out c) {
    each(m, n, BODY(int i, int j) {
        float sum = 0;
        for (int l = 0; l < k; l++) sum += a[i * k + l] * b[l * n + j];
        c[i * n + j] = sum;
    });
}

PEER peer_min_plus(int m, int n, int k, In a, In b, Out c) {
    each(m, n, BODY(int i, int j) {
        float least = INFINITY;
        for (int l = 0; l < k; l++) least = fminf(least, a[i * k + l] + b[l * n + j]);
        c[i * n + j] = least;
    });
}

PEER peer_distances(int m, int n, int k, In a, In b, Out c) {
    float *bt = scratch<float>(n * k);
    each(k, n, BODY(int l, int j) { bt[l * n + j] = b[j * k + l]; });
    each(m, n, BODY(int i, int j) {
        float sum = 0;
        for (int l = 0; l < k; l++) sum += (a[i * k + l] - bt[l * n + j]) * (a[i * k + l] - bt[l * n + j]);
        c[i * n + j] = sum;
    });
}

// The threads of these four work together, so they have no sequential version.
#ifdef __CUDACC__
#include <cub/device/device_scan.cuh>

constexpr int BLOCKS = 1024, THREADS = 256;

__global__ void dot_kernel(int n, const double *__restrict__ x, const double *__restrict__ y, double *result) {
    double sum = 0;
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < n; i += BLOCKS * THREADS) sum += x[i] * y[i];
    sum = across_warp(sum, Sum());
    if (threadIdx.x % 32 == 0) atomicAdd(result, sum);
}

PEER peer_dot(int n, const double *x, const double *y, double *result) {
    cudaMemsetAsync(result, 0, sizeof *result);
    dot_kernel<<<BLOCKS, THREADS>>>(n, x, y, result);
}

__global__ void transpose_kernel(int m, int n, In a, Out b) {
    __shared__ float tile[32][33];
    int i = blockIdx.y * 32, j = blockIdx.x * 32, x = threadIdx.x;
    for (int y = threadIdx.y; y < 32; y += 8)
        if (i + y < m && j + x < n) tile[y][x] = a[(i + y) * n + j + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8)
        if (j + y < n && i + x < m) b[(j + y) * m + i + x] = tile[x][y];
}

PEER peer_transpose(int m, int n, In a, Out b) {
    transpose_kernel<<<dim3((n + 31) / 32, (m + 31) / 32), dim3(32, 8)>>>(m, n, a, b);
}

__global__ void histogram_kernel(int n, const unsigned char *__restrict__ bytes, unsigned *counts) {
    __shared__ unsigned own[THREADS];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < n; i += BLOCKS * THREADS) atomicAdd(&own[bytes[i]], 1);
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

PEER peer_histogram(int n, const unsigned char *bytes, unsigned *counts) {
    histogram_kernel<<<BLOCKS, THREADS>>>(n, bytes, counts);
}

PEER peer_prefix_sum(int n, const unsigned *x, unsigned *totals) {
    size_t bytes = 0;
    cub::DeviceScan::InclusiveSum(nullptr, bytes, x, totals, n);
    cub::DeviceScan::InclusiveSum(scratch<char>(bytes), bytes, x, totals, n);
}
#endif
