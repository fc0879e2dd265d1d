// PolyBench's stencils and its medley: one launch for each sweep or wavefront.

#include "threads.cuh"

using In = const double *__restrict__;
using Out = double *__restrict__;

// Filters `lines` lines, which start `apart` elements from each other. One thread runs each line in each direction.
static void filter(int lines, int apart, int count, int stride, const float *x, float *forward, float *backward) {
    each(2 * lines, BODY(int thread) {
        int start = thread % lines * apart;
        float x1 = 0, x2 = 0, y1 = 0, y2 = 0;
        for (int step = 0; step < count; step++) {
            int at = start + (thread < lines ? step : count - 1 - step) * stride;
            float y = (thread < lines ? A1 * x[at] + A2 * x1 : A3 * x1 + A4 * x2) + B1 * y1 + B2 * y2;
            x2 = x1, x1 = x[at], y2 = y1, y1 = (thread < lines ? forward : backward)[at] = y;
        }
    });
}

PEER peer_deriche(int w, int h, const float *image, float *out, float *forward, float *backward) {
    filter(w, h, h, 1, image, forward, backward);
    each(w * h, BODY(int at) { out[at] = forward[at] + backward[at]; });
    filter(h, 1, w, h, out, forward, backward);
    each(w * h, BODY(int at) { out[at] = forward[at] + backward[at]; });
}

// This relies on the data: with no negative cycle, step k changes neither row k nor column k.
PEER peer_floyd_warshall(int n, int *path) {
    for (int k = 0; k < n; k++)
        each(n, n, BODY(int i, int j) {
            int through = path[i * n + k] + path[k * n + j];
            if (through < path[i * n + j]) path[i * n + j] = through;
        });
}

PEER peer_nussinov(int n, const unsigned char *bases, int *table) {
    for (int span = 1; span < n; span++)
        reduce_rows(
            n - span, span, 0, Largest(),
            BODY(int i, int k) { return table[i * n + i + k] + table[(i + k + 1) * n + i + span]; },
            BODY(int i, int best) {
                int j = i + span, pair = span > 1 && bases[i] + bases[j] == 3;
                table[i * n + j] = larger(best, table[(i + 1) * n + j - 1] + pair);
            });
}

// Solves a tridiagonal system along each line. `across` and `along` are the strides in `from` and `to`.
static void half_step(int n, int across, int along, double off, double diagonal, double other, In from, Out to, Out p,
                      Out q) {
    each(n - 2, BODY(int line) {
        int i = line + 1;
        double last_p = p[i * n] = 0, last_q = q[i * n] = to[i * across] = 1;
        for (int j = 1; j < n - 1; j++) {
            int at = i * across + j * along;
            double right = (1 + 2 * other) * from[at] - other * from[at - across] - other * from[at + across];
            double pivot = off * last_p + diagonal;
            p[i * n + j] = last_p = -off / pivot;
            q[i * n + j] = last_q = (right - off * last_q) / pivot;
        }
        double next = to[i * across + (n - 1) * along] = 1;
        for (int j = n - 2; j >= 1; j--) to[i * across + j * along] = next = p[i * n + j] * next + q[i * n + j];
    });
}

PEER peer_adi(int steps, int n, Out u, Out v, Out p, Out q) {
    double ratio = (double)n * n / steps;
    for (int t = 0; t < steps; t++) {
        half_step(n, 1, n, -ratio, 1 + 2 * ratio, -0.5 * ratio, u, v, p, q);
        half_step(n, n, 1, -0.5 * ratio, 1 + ratio, -ratio, v, u, p, q);
    }
}

PEER peer_fdtd_2d(int steps, int nx, int ny, Out ex, Out ey, Out hz, In source) {
    for (int t = 0; t < steps; t++) {
        each(nx, ny, BODY(int i, int j) {
            int at = i * ny + j;
            ey[at] = i == 0 ? source[t] : ey[at] - 0.5 * (hz[at] - hz[at - ny]);
            if (j > 0) ex[at] -= 0.5 * (hz[at] - hz[at - 1]);
        });
        each(nx - 1, ny - 1, BODY(int i, int j) {
            int at = i * ny + j;
            hz[at] -= 0.7 * (ex[at + 1] - ex[at] + ey[at + ny] - ey[at]);
        });
    }
}

static void heat(int n, In from, Out to) {
    each((n - 2) * (n - 2), n - 2, BODY(int line, int k) {
        int at = ((line / (n - 2) + 1) * n + line % (n - 2) + 1) * n + k + 1;
        double centre = from[at];
        to[at] = 0.125 * (from[at + n * n] - 2 * centre + from[at - n * n]) +
                 0.125 * (from[at + n] - 2 * centre + from[at - n]) +
                 0.125 * (from[at + 1] - 2 * centre + from[at - 1]) + centre;
    });
}

PEER peer_heat_3d(int steps, int n, Out a, Out b) {
    for (int t = 0; t < steps; t++) heat(n, a, b), heat(n, b, a);
}

static void average_of_three(int n, In from, Out to) {
    each(n - 2, BODY(int i) { to[i + 1] = 0.33333 * (from[i] + from[i + 1] + from[i + 2]); });
}

PEER peer_jacobi_1d(int steps, int n, Out a, Out b) {
    for (int t = 0; t < steps; t++) average_of_three(n, a, b), average_of_three(n, b, a);
}

static void average_of_five(int n, In from, Out to) {
    each(n - 2, n - 2, BODY(int i, int j) {
        int at = (i + 1) * n + j + 1;
        to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at + n] + from[at - n]);
    });
}

PEER peer_jacobi_2d(int steps, int n, Out a, Out b) {
    for (int t = 0; t < steps; t++) average_of_five(n, a, b), average_of_five(n, b, a);
}

// The points with the same 4 t + 2 i + j do not depend on each other.
PEER peer_seidel_2d(int steps, int n, Out a) {
    for (int front = 3; front <= 4 * (steps - 1) + 3 * (n - 2); front++)
        each(steps, n - 2, BODY(int t, int row) {
            int i = row + 1, j = front - 4 * t - 2 * i, at = i * n + j;
            if (j < 1 || j > n - 2) return;
            a[at] = (a[at - n - 1] + a[at - n] + a[at - n + 1] + a[at - 1] + a[at] + a[at + 1] + a[at + n - 1] +
                     a[at + n] + a[at + n + 1]) / 9;
        });
}
