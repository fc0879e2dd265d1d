/* PolyBench's stencils and its medley. */

#include "loops.h"

static inline void forwards(long count, long stride, const float *restrict x, float *restrict y) {
    float x1 = 0, y1 = 0, y2 = 0;
    FOR(at, 0, count) {
        y[at * stride] = A1 * x[at * stride] + A2 * x1 + B1 * y1 + B2 * y2;
        x1 = x[at * stride], y2 = y1, y1 = y[at * stride];
    }
}

static inline void backwards(long count, long stride, const float *restrict x, float *restrict y) {
    float x1 = 0, x2 = 0, y1 = 0, y2 = 0;
    FOR_DOWN(at, 0, count) {
        y[at * stride] = A3 * x1 + A4 * x2 + B1 * y1 + B2 * y2;
        x2 = x1, x1 = x[at * stride], y2 = y1, y1 = y[at * stride];
    }
}

void peer_deriche(long w, long h, float MATRIX(image, h), float MATRIX(out, h), float MATRIX(forward, h),
                  float MATRIX(backward, h)) {
    PARALLEL FOR(i, 0, w) forwards(h, 1, image[i], forward[i]);
    PARALLEL FOR(i, 0, w) backwards(h, 1, image[i], backward[i]);
    PARALLEL FOR(i, 0, w) FOR(j, 0, h) out[i][j] = forward[i][j] + backward[i][j];
    PARALLEL FOR(j, 0, h) forwards(w, h, (float *)out + j, (float *)forward + j);
    PARALLEL FOR(j, 0, h) backwards(w, h, (float *)out + j, (float *)backward + j);
    PARALLEL FOR(i, 0, w) FOR(j, 0, h) out[i][j] = forward[i][j] + backward[i][j];
}

/* The pragma relies on the data: with no negative cycle, step k changes neither row k nor column k. */
void peer_floyd_warshall(long n, int MATRIX(path, n)) {
    FOR(k, 0, n) {
        PARALLEL FOR(i, 0, n) {
            PRAGMA(omp simd) FOR(j, 0, n) path[i][j] = smaller(path[i][j], path[i][k] + path[k][j]);
        }
    }
}

void peer_nussinov(long n, unsigned char VECTOR(bases), int MATRIX(table, n)) {
    FOR_DOWN(i, 0, n) FOR(j, i + 1, n) {
        int pair = i + 1 < j && bases[i] + bases[j] == 3;
        table[i][j] = larger(table[i][j], table[i][j - 1]);
        table[i][j] = larger(table[i][j], table[i + 1][j]);
        table[i][j] = larger(table[i][j], table[i + 1][j - 1] + pair);
        FOR(k, i + 1, j) table[i][j] = larger(table[i][j], table[i][k] + table[k + 1][j]);
    }
}

void peer_adi(long steps, long n, double MATRIX(u, n), double MATRIX(v, n), double MATRIX(p, n), double MATRIX(q, n)) {
    double ratio = (double)(n * n) / steps, a = -ratio, b = 1 + 2 * ratio, d = -0.5 * ratio, e = 1 + ratio;
    FOR(t, 0, steps) {
        PARALLEL FOR(i, 1, n - 1) {
            v[0][i] = 1, p[i][0] = 0, q[i][0] = 1;
            FOR(j, 1, n - 1) {
                double pivot = a * p[i][j - 1] + b, right = (1 + 2 * d) * u[j][i] - d * u[j][i - 1] - d * u[j][i + 1];
                p[i][j] = -a / pivot;
                q[i][j] = (right - a * q[i][j - 1]) / pivot;
            }
            v[n - 1][i] = 1;
            FOR_DOWN(j, 1, n - 1) v[j][i] = p[i][j] * v[j + 1][i] + q[i][j];
        }
        PARALLEL FOR(i, 1, n - 1) {
            u[i][0] = 1, p[i][0] = 0, q[i][0] = 1;
            FOR(j, 1, n - 1) {
                double pivot = d * p[i][j - 1] + e, right = (1 + 2 * a) * v[i][j] - a * v[i - 1][j] - a * v[i + 1][j];
                p[i][j] = -d / pivot;
                q[i][j] = (right - d * q[i][j - 1]) / pivot;
            }
            u[i][n - 1] = 1;
            FOR_DOWN(j, 1, n - 1) u[i][j] = p[i][j] * u[i][j + 1] + q[i][j];
        }
    }
}

void peer_fdtd_2d(long steps, long nx, long ny, double MATRIX(ex, ny), double MATRIX(ey, ny), double MATRIX(hz, ny),
                  double VECTOR(source)) {
    FOR(t, 0, steps) {
        FOR(j, 0, ny) ey[0][j] = source[t];
        PARALLEL FOR(i, 1, nx) FOR(j, 0, ny) ey[i][j] -= 0.5 * (hz[i][j] - hz[i - 1][j]);
        PARALLEL FOR(i, 0, nx) FOR(j, 1, ny) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
        PARALLEL FOR(i, 0, nx - 1) FOR(j, 0, ny - 1)
            hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
    }
}

static inline void heat(long n, double from[restrict][n][n], double to[restrict][n][n]) {
    PARALLEL FOR(i, 1, n - 1) FOR(j, 1, n - 1) FOR(k, 1, n - 1) {
        double centre = from[i][j][k];
        to[i][j][k] = 0.125 * (from[i + 1][j][k] - 2 * centre + from[i - 1][j][k]) +
                      0.125 * (from[i][j + 1][k] - 2 * centre + from[i][j - 1][k]) +
                      0.125 * (from[i][j][k + 1] - 2 * centre + from[i][j][k - 1]) + centre;
    }
}

void peer_heat_3d(long steps, long n, double a[restrict][n][n], double b[restrict][n][n]) {
    FOR(t, 0, steps) heat(n, a, b), heat(n, b, a);
}

static inline void average_of_three(long n, double VECTOR(from), double VECTOR(to)) {
    PARALLEL FOR(i, 1, n - 1) to[i] = 0.33333 * (from[i - 1] + from[i] + from[i + 1]);
}

void peer_jacobi_1d(long steps, long n, double VECTOR(a), double VECTOR(b)) {
    FOR(t, 0, steps) average_of_three(n, a, b), average_of_three(n, b, a);
}

static inline void average_of_five(long n, double MATRIX(from, n), double MATRIX(to, n)) {
    PARALLEL FOR(i, 1, n - 1) FOR(j, 1, n - 1)
        to[i][j] = 0.2 * (from[i][j] + from[i][j - 1] + from[i][j + 1] + from[i + 1][j] + from[i - 1][j]);
}

void peer_jacobi_2d(long steps, long n, double MATRIX(a, n), double MATRIX(b, n)) {
    FOR(t, 0, steps) average_of_five(n, a, b), average_of_five(n, b, a);
}

void peer_seidel_2d(long steps, long n, double MATRIX(a, n)) {
    FOR(t, 0, steps) FOR(i, 1, n - 1) FOR(j, 1, n - 1)
        a[i][j] = (a[i - 1][j - 1] + a[i - 1][j] + a[i - 1][j + 1] + a[i][j - 1] + a[i][j] + a[i][j + 1] +
                   a[i + 1][j - 1] + a[i + 1][j] + a[i + 1][j + 1]) / 9;
}
