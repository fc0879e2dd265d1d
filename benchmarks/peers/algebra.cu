// PolyBench's data mining and linear algebra kernels: one thread for each output, or one warp where that is what
// coalesces. The factorisations are right-looking, since the usual loop order has nothing to spread.

#include "threads.cuh"

using In = const double *__restrict__;
using Out = double *__restrict__;

// Hands `finish` the sum of `term(row, at)` for each row.
template <class Term, class Finish> void sum_rows(int rows, int terms, Term term, Finish finish) {
    reduce_rows(rows, terms, 0.0, Sum(), term, finish);
}

// y = keep y + scale A x
static void times(int m, int n, double scale, In a, In x, double keep, Out y) {
    sum_rows(m, n, BODY(int i, int j) { return a[i * n + j] * x[j]; },
             BODY(int i, double sum) { y[i] = keep * y[i] + scale * sum; });
}

// y = keep y + scale A' x
static void transposed_times(int m, int n, double scale, In a, In x, double keep, Out y) {
    each(n, BODY(int j) {
        double sum = 0;
        for (int i = 0; i < m; i++) sum += a[i * n + j] * x[i];
        y[j] = keep * y[j] + scale * sum;
    });
}

// C = keep C + scale A B
static void product(int m, int n, int depth, double scale, In a, In b, double keep, Out c) {
    each(m, n, BODY(int i, int j) {
        double sum = 0;
        for (int k = 0; k < depth; k++) sum += a[i * depth + k] * b[k * n + j];
        c[i * n + j] = keep * c[i * n + j] + scale * sum;
    });
}

static void transpose(int m, int n, In a, Out to) {
    each(n, m, BODY(int j, int i) { to[j * m + i] = a[i * n + j]; });
}

static void centre(int m, int n, Out data, Out mean) {
    each(m, BODY(int j) {
        double sum = 0;
        for (int i = 0; i < n; i++) sum += data[i * m + j];
        mean[j] = sum / n;
    });
    each(n, m, BODY(int i, int j) { data[i * m + j] -= mean[j]; });
}

static void column_products(int m, int n, double divisor, In data, Out out) {
    each(m, m, BODY(int i, int j) {
        if (j < i) return;
        double sum = 0;
        for (int k = 0; k < n; k++) sum += data[k * m + i] * data[k * m + j];
        out[i * m + j] = out[j * m + i] = sum / divisor;
    });
}

PEER peer_correlation(int m, int n, Out data, Out corr, Out mean, Out deviation) {
    centre(m, n, data, mean);
    each(m, BODY(int j) {
        double sum = 0;
        for (int i = 0; i < n; i++) sum += data[i * m + j] * data[i * m + j];
        deviation[j] = sqrt(sum / n) <= 0.1 ? 1 : sqrt(sum / n);
    });
    double root = sqrt(n);
    each(n, m, BODY(int i, int j) { data[i * m + j] /= root * deviation[j]; });
    column_products(m, n, 1, data, corr);
    each(m, BODY(int i) { corr[i * m + i] = 1; });
}

PEER peer_covariance(int m, int n, Out data, Out cov, Out mean) {
    centre(m, n, data, mean);
    column_products(m, n, n - 1, data, cov);
}

PEER peer_gemm(int ni, int nj, int nk, Out c, In a, In b) { product(ni, nj, nk, ALPHA, a, b, BETA, c); }

PEER peer_gemver(int n, Out a, In u1, In v1, In u2, In v2, Out w, Out x, In y, In z) {
    each(n, n, BODY(int i, int j) { a[i * n + j] += u1[i] * v1[j] + u2[i] * v2[j]; });
    transposed_times(n, n, BETA, a, y, 1, x);
    each(n, BODY(int i) { x[i] += z[i]; });
    times(n, n, ALPHA, a, x, 1, w);
}

PEER peer_gesummv(int n, In a, In b, Out ax, In x, Out y) {
    times(n, n, 1, a, x, 0, ax);
    sum_rows(n, n, BODY(int i, int j) { return b[i * n + j] * x[j]; },
             BODY(int i, double sum) { y[i] = ALPHA * ax[i] + BETA * sum; });
}

PEER peer_symm(int m, int n, Out c, In a, In b) {
    each(m, n, BODY(int i, int j) {
        double sum = 0;
        for (int k = 0; k < m; k++) sum += (k <= i ? a[i * m + k] : a[k * m + i]) * b[k * n + j];
        c[i * n + j] = BETA * c[i * n + j] + ALPHA * sum;
    });
}

PEER peer_syr2k(int m, int n, Out c, In a, In b) {
    double *at = scratch<double>(2 * n * m), *bt = at + n * m;
    transpose(n, m, a, at), transpose(n, m, b, bt);
    each(n, n, BODY(int i, int j) {
        if (j > i) return;
        double sum = 0;
        for (int k = 0; k < m; k++) sum += at[k * n + j] * b[i * m + k] + bt[k * n + j] * a[i * m + k];
        c[i * n + j] = BETA * c[i * n + j] + ALPHA * sum;
    });
}

PEER peer_syrk(int m, int n, Out c, In a) {
    double *at = scratch<double>(n * m);
    transpose(n, m, a, at);
    each(n, n, BODY(int i, int j) {
        if (j > i) return;
        double sum = 0;
        for (int k = 0; k < m; k++) sum += a[i * m + k] * at[k * n + j];
        c[i * n + j] = BETA * c[i * n + j] + ALPHA * sum;
    });
}

PEER peer_trmm(int m, int n, In a, Out b) {
    double *old = scratch<double>(m * n);
    each(m * n, BODY(int at) { old[at] = b[at]; });
    each(m, n, BODY(int i, int j) {
        double sum = old[i * n + j];
        for (int k = i + 1; k < m; k++) sum += a[k * m + i] * old[k * n + j];
        b[i * n + j] = ALPHA * sum;
    });
}

PEER peer_two_mm(int ni, int nj, int nk, int nl, Out ab, In a, In b, In c, Out d) {
    product(ni, nj, nk, ALPHA, a, b, 0, ab);
    product(ni, nl, nj, 1, ab, c, BETA, d);
}

PEER peer_three_mm(int ni, int nj, int nk, int nl, int nm, Out e, In a, In b, Out f, In c, In d, Out g) {
    product(ni, nj, nk, 1, a, b, 0, e);
    product(nj, nl, nm, 1, c, d, 0, f);
    product(ni, nl, nj, 1, e, f, 0, g);
}

PEER peer_atax(int m, int n, In a, In x, Out y, Out ax) {
    times(m, n, 1, a, x, 0, ax);
    transposed_times(m, n, 1, a, ax, 0, y);
}

PEER peer_bicg(int m, int n, In a, Out s, Out q, In p, In r) {
    transposed_times(n, m, 1, a, r, 0, s);
    times(n, m, 1, a, p, 0, q);
}

PEER peer_doitgen(int nr, int nq, int np, Out a, In c, Out last) {
    int rows = nr * nq;
    double *old = scratch<double>(rows * np);
    each(rows * np, BODY(int at) { old[at] = a[at]; });
    product(rows, np, np, 1, old, c, 0, a);
    each(np, BODY(int p) { last[p] = a[(rows - 1) * np + p]; });
}

PEER peer_mvt(int n, Out x1, Out x2, In y1, In y2, In a) {
    times(n, n, 1, a, y1, 1, x1);
    transposed_times(n, n, 1, a, y2, 1, x2);
}

PEER peer_cholesky(int n, Out a) {
    double *column = scratch<double>(n);
    for (int k = 0; k < n; k++) {
        int rest = n - k;
        each(rest, BODY(int i) { column[i] = a[(k + i) * n + k] / sqrt(a[k * n + k]); });
        each(rest, rest, BODY(int i, int j) {
            double &element = a[(k + i) * n + k + j];
            if (j <= i) element = j == 0 ? column[i] : element - column[i] * column[j];
        });
    }
}

PEER peer_durbin(int n, In r, Out y, Out z) {
    double *alpha = scratch<double>(2), *beta = alpha + 1;
    each(1, BODY(int) { *alpha = y[0] = -r[0], *beta = 1; });
    for (int k = 1; k < n; k++) {
        sum_rows(1, k, BODY(int, int i) { return r[k - i - 1] * y[i]; }, BODY(int, double sum) {
            *beta *= 1 - *alpha * *alpha;
            y[k] = *alpha = -(r[k] + sum) / *beta;
        });
        each((k + 1) / 2, BODY(int i) {
            double low = y[i], high = y[k - i - 1];
            z[i] = y[i] = low + *alpha * high;
            z[k - i - 1] = y[k - i - 1] = high + *alpha * low;
        });
    }
}

PEER peer_gramschmidt(int m, int n, Out a, Out r, Out q) {
    for (int k = 0; k < n; k++) {
        sum_rows(1, m, BODY(int, int i) { return a[i * n + k] * a[i * n + k]; },
                 BODY(int, double norm) { r[k * n + k] = sqrt(norm); });
        each(m, BODY(int i) { q[i * n + k] = a[i * n + k] / r[k * n + k]; });
        each(n - k - 1, BODY(int j) {
            double sum = 0;
            for (int i = 0; i < m; i++) sum += q[i * n + k] * a[i * n + k + 1 + j];
            r[k * n + k + 1 + j] = sum;
        });
        each(m, n - k - 1, BODY(int i, int j) { a[i * n + k + 1 + j] -= q[i * n + k] * r[k * n + k + 1 + j]; });
    }
}

PEER peer_lu(int n, Out a) {
    for (int k = 0; k < n; k++) {
        int next = k + 1;
        each(n - next, BODY(int i) { a[(next + i) * n + k] /= a[k * n + k]; });
        each(n - next, n - next, BODY(int i, int j) {
            a[(next + i) * n + next + j] -= a[(next + i) * n + k] * a[k * n + next + j];
        });
    }
}

// Solves a triangular system column by column, with one launch for each.
static void substitute(int n, bool is_lower, bool has_unit_diagonal, In a, In b, Out x) {
    double *rest = scratch<double>(n);
    each(n, BODY(int i) { rest[i] = b[i]; });
    for (int step = 0; step < n; step++) {
        int k = is_lower ? step : n - 1 - step, first = is_lower ? k : 0;
        each(n - step, BODY(int offset) {
            int i = first + offset;
            double solved = has_unit_diagonal ? rest[k] : rest[k] / a[k * n + k];
            if (i == k) x[k] = solved;
            else rest[i] -= a[i * n + k] * solved;
        });
    }
}

PEER peer_ludcmp(int n, Out a, In b, Out x, Out y) {
    peer_lu(n, a);
    substitute(n, true, true, a, b, y);
    substitute(n, false, false, a, y, x);
}

PEER peer_trisolv(int n, In l, Out x, In b) { substitute(n, true, false, l, b, x); }
