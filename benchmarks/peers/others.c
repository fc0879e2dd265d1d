/* The kernels that are not PolyBench's. */

#include "loops.h"

void peer_saxpy(long n, float VECTOR(x), float VECTOR(y)) { PARALLEL FOR(i, 0, n) y[i] += 1.5f * x[i]; }

void peer_dot(long n, double VECTOR(x), double VECTOR(y), double VECTOR(result)) {
    double sum = 0;
    PRAGMA(omp parallel for reduction(+ : sum)) FOR(i, 0, n) sum += x[i] * y[i];
    result[0] = sum;
}

void peer_transpose(long m, long n, float MATRIX(a, n), float MATRIX(b, m)) {
    PARALLEL FOR(i, 0, m) FOR(j, 0, n) b[j][i] = a[i][j];
}

void peer_histogram(long n, unsigned char VECTOR(bytes), unsigned VECTOR(counts)) {
    PRAGMA(omp parallel for reduction(+ : counts[:256])) FOR(i, 0, n) counts[bytes[i]]++;
}

void peer_prefix_sum(long n, unsigned VECTOR(x), unsigned VECTOR(totals)) {
    unsigned total = 0;
    FOR(i, 0, n) totals[i] = total += x[i];
}

void peer_softmax(long m, long n, float MATRIX(x, n), float MATRIX(y, n)) {
    PARALLEL FOR(i, 0, m) {
        float largest = x[i][0], sum = 0;
        FOR(j, 0, n) largest = fmaxf(largest, x[i][j]);
        FOR(j, 0, n) sum += y[i][j] = expf(x[i][j] - largest);
        FOR(j, 0, n) y[i][j] /= sum;
    }
}

void peer_convolution(long h, long w, long k, float MATRIX(image, w + k - 1), float MATRIX(filter, k),
                      float MATRIX(out, w)) {
    PARALLEL FOR(y, 0, h) FOR(x, 0, w) {
        float sum = 0;
        FOR(i, 0, k) FOR(j, 0, k) sum += image[y + i][x + j] * filter[i][j];
        out[y][x] = sum;
    }
}

void peer_nbody(long n, float VECTOR(x), float VECTOR(y), float VECTOR(z), float VECTOR(mass), float VECTOR(ax),
                float VECTOR(ay), float VECTOR(az)) {
    PARALLEL FOR(i, 0, n) {
        float sx = 0, sy = 0, sz = 0;
        FOR(j, 0, n) {
            float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
            float squared = dx * dx + dy * dy + dz * dz + 0.01f, pull = mass[j] / (squared * sqrtf(squared));
            sx += dx * pull, sy += dy * pull, sz += dz * pull;
        }
        ax[i] = sx, ay[i] = sy, az[i] = sz;
    }
}

void peer_black_scholes(long n, float VECTOR(spot), float VECTOR(strike), float VECTOR(years), float VECTOR(call),
                        float VECTOR(put)) {
    PARALLEL FOR(i, 0, n) price(spot[i], strike[i], years[i], &call[i], &put[i]);
}

void peer_spmv(long n, unsigned VECTOR(starts), unsigned VECTOR(columns), float VECTOR(values), float VECTOR(x),
               float VECTOR(y)) {
    PARALLEL FOR(i, 0, n) {
        float sum = 0;
        FOR(at, starts[i], starts[i + 1]) sum += values[at] * x[columns[at]];
        y[i] = sum;
    }
}

void peer_sgemm(long m, long n, long k, float MATRIX(a, k), float MATRIX(b, n), float MATRIX(c, n)) {
    PARALLEL FOR(i, 0, m) {
        FOR(j, 0, n) c[i][j] = 0;
        FOR(l, 0, k) FOR(j, 0, n) c[i][j] += a[i][l] * b[l][j];
    }
}

/* -ffast-math rules out infinity, so the minimum starts from a large number. */
void peer_min_plus(long m, long n, long k, float MATRIX(a, k), float MATRIX(b, n), float MATRIX(c, n)) {
    PARALLEL FOR(i, 0, m) FOR(j, 0, n) {
        float least = 1e30f;
        FOR(l, 0, k) least = fminf(least, a[i][l] + b[l][j]);
        c[i][j] = least;
    }
}

void peer_distances(long m, long n, long k, float MATRIX(a, k), float MATRIX(b, k), float MATRIX(c, n)) {
    PARALLEL FOR(i, 0, m) FOR(j, 0, n) {
        float sum = 0;
        FOR(l, 0, k) sum += (a[i][l] - b[j][l]) * (a[i][l] - b[j][l]);
        c[i][j] = sum;
    }
}
