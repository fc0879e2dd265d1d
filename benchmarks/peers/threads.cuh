// The ways in which the CUDA peers spread work over threads. All use the default stream, and none waits.
//
// A C++ compiler gets sequential versions, so that the peers' arithmetic can be checked with no GPU.

#include "constants.h"

#define PEER extern "C" void

struct Sum {
    template <class T> ANYWHERE T operator()(T a, T b) const { return a + b; }
};

struct Largest {
    template <class T> ANYWHERE T operator()(T a, T b) const { return a > b ? a : b; }
};

#ifdef __CUDACC__
#define BODY [=] __device__

template <class F> __global__ void line_kernel(int count, F f) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) f(i);
}

template <class F> __global__ void grid_kernel(int rows, int columns, F f) {
    int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < rows && j < columns) f(i, j);
}

template <class T, class Op> __device__ T across_warp(T value, Op op) {
    for (int distance = 16; distance > 0; distance /= 2) value = op(value, __shfl_xor_sync(~0u, value, distance));
    return value;
}

template <class T, class Op, class Term, class Finish>
__global__ void rows_kernel(int rows, int terms, T start, Op op, Term term, Finish finish) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    T value = start;
    for (int at = threadIdx.x; at < terms; at += 32) value = op(value, term(row, at));
    value = across_warp(value, op);
    if (threadIdx.x == 0) finish(row, value);
}

// One thread for each `i`. Few of them are spread over many multiprocessors.
template <class F> void each(int count, F f) {
    int block = count < 32768 ? 32 : 256;
    if (count > 0) line_kernel<<<(count + block - 1) / block, block>>>(count, f);
}

// One thread for each `(i, j)`, with neighbouring threads at neighbouring `j`.
template <class F> void each(int rows, int columns, F f) {
    if (rows > 0 && columns > 0)
        grid_kernel<<<dim3((columns + 31) / 32, (rows + 7) / 8), dim3(32, 8)>>>(rows, columns, f);
}

// One warp for each row combines `term(row, at)` for `at` below `terms`, and hands the result to `finish`.
template <class T, class Op, class Term, class Finish>
void reduce_rows(int rows, int terms, T start, Op op, Term term, Finish finish) {
    if (rows > 0) rows_kernel<<<(rows + 3) / 4, dim3(32, 4)>>>(rows, terms, start, op, term, finish);
}

// Device memory that lasts until the next call. It only grows, so a repeated run allocates nothing.
template <class T> T *scratch(size_t count) {
    static T *memory;
    static size_t capacity;
    if (count > capacity) cudaFree(memory), cudaMalloc(&memory, (capacity = count) * sizeof(T));
    return memory;
}
#else
#include <vector>

#define BODY [=]

// Backwards, so that a body which relies on the order of its threads gives a wrong result.
template <class F> void each(int count, F f) {
    for (int i = count - 1; i >= 0; i--) f(i);
}

template <class F> void each(int rows, int columns, F f) {
    each(rows, [&](int i) { each(columns, [&](int j) { f(i, j); }); });
}

template <class T, class Op, class Term, class Finish>
void reduce_rows(int rows, int terms, T start, Op op, Term term, Finish finish) {
    each(rows, [&](int row) {
        T value = start;
        each(terms, [&](int at) { value = op(value, term(row, at)); });
        finish(row, value);
    });
}

template <class T> T *scratch(size_t count) {
    static std::vector<T> memory;
    memory.resize(count);
    return memory.data();
}
#endif
