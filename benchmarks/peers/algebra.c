/* PolyBench's data mining and linear algebra kernels. */

#include "loops.h"

static void column_means(long m, long n, double MATRIX(data, m), double VECTOR(mean)) {
    PARALLEL FOR(j, 0, m) {
        mean[j] = 0;
        FOR(i, 0, n) mean[j] += data[i][j];
        mean[j] /= n;
    }
}

void peer_correlation(long m, long n, double MATRIX(data, m), double MATRIX(corr, m), double VECTOR(mean),
                      double VECTOR(deviation)) {
    column_means(m, n, data, mean);
    PARALLEL FOR(j, 0, m) {
        deviation[j] = 0;
        FOR(i, 0, n) deviation[j] += (data[i][j] - mean[j]) * (data[i][j] - mean[j]);
        deviation[j] = sqrt(deviation[j] / n);
        deviation[j] = deviation[j] <= 0.1 ? 1.0 : deviation[j];
    }
    PARALLEL FOR(i, 0, n) FOR(j, 0, m) data[i][j] = (data[i][j] - mean[j]) / (sqrt(n) * deviation[j]);
    UNEVEN FOR(i, 0, m) {
        corr[i][i] = 1;
        FOR(j, i + 1, m) {
            corr[i][j] = 0;
            FOR(k, 0, n) corr[i][j] += data[k][i] * data[k][j];
            corr[j][i] = corr[i][j];
        }
    }
}

void peer_covariance(long m, long n, double MATRIX(data, m), double MATRIX(cov, m), double VECTOR(mean)) {
    column_means(m, n, data, mean);
    PARALLEL FOR(i, 0, n) FOR(j, 0, m) data[i][j] -= mean[j];
    UNEVEN FOR(i, 0, m) FOR(j, i, m) {
        cov[i][j] = 0;
        FOR(k, 0, n) cov[i][j] += data[k][i] * data[k][j];
        cov[i][j] /= n - 1.0;
        cov[j][i] = cov[i][j];
    }
}

void peer_gemm(long ni, long nj, long nk, double MATRIX(c, nj), double MATRIX(a, nk), double MATRIX(b, nj)) {
    PARALLEL FOR(i, 0, ni) {
        FOR(j, 0, nj) c[i][j] *= BETA;
        FOR(k, 0, nk) FOR(j, 0, nj) c[i][j] += ALPHA * a[i][k] * b[k][j];
    }
}

void peer_gemver(long n, double MATRIX(a, n), double VECTOR(u1), double VECTOR(v1), double VECTOR(u2),
                 double VECTOR(v2), double VECTOR(w), double VECTOR(x), double VECTOR(y), double VECTOR(z)) {
    PARALLEL FOR(i, 0, n) FOR(j, 0, n) a[i][j] = a[i][j] + u1[i] * v1[j] + u2[i] * v2[j];
    PARALLEL FOR(i, 0, n) FOR(j, 0, n) x[i] += BETA * a[j][i] * y[j];
    FOR(i, 0, n) x[i] += z[i];
    PARALLEL FOR(i, 0, n) FOR(j, 0, n) w[i] += ALPHA * a[i][j] * x[j];
}

void peer_gesummv(long n, double MATRIX(a, n), double MATRIX(b, n), double VECTOR(ax), double VECTOR(x),
                  double VECTOR(y)) {
    PARALLEL FOR(i, 0, n) {
        ax[i] = y[i] = 0;
        FOR(j, 0, n) {
            ax[i] += a[i][j] * x[j];
            y[i] += b[i][j] * x[j];
        }
        y[i] = ALPHA * ax[i] + BETA * y[i];
    }
}

void peer_symm(long m, long n, double MATRIX(c, n), double MATRIX(a, m), double MATRIX(b, n)) {
    FOR(i, 0, m) {
        PARALLEL FOR(j, 0, n) {
            double sum = 0;
            FOR(k, 0, i) {
                c[k][j] += ALPHA * b[i][j] * a[i][k];
                sum += b[k][j] * a[i][k];
            }
            c[i][j] = BETA * c[i][j] + ALPHA * b[i][j] * a[i][i] + ALPHA * sum;
        }
    }
}

void peer_syr2k(long m, long n, double MATRIX(c, n), double MATRIX(a, m), double MATRIX(b, m)) {
    UNEVEN FOR(i, 0, n) {
        FOR(j, 0, i + 1) c[i][j] *= BETA;
        FOR(k, 0, m) FOR(j, 0, i + 1) c[i][j] += a[j][k] * ALPHA * b[i][k] + b[j][k] * ALPHA * a[i][k];
    }
}

void peer_syrk(long m, long n, double MATRIX(c, n), double MATRIX(a, m)) {
    UNEVEN FOR(i, 0, n) {
        FOR(j, 0, i + 1) c[i][j] *= BETA;
        FOR(k, 0, m) FOR(j, 0, i + 1) c[i][j] += ALPHA * a[i][k] * a[j][k];
    }
}

void peer_trmm(long m, long n, double MATRIX(a, m), double MATRIX(b, n)) {
    FOR(i, 0, m) {
        PARALLEL FOR(j, 0, n) {
            FOR(k, i + 1, m) b[i][j] += a[k][i] * b[k][j];
            b[i][j] *= ALPHA;
        }
    }
}

static inline void product(long m, long n, long depth, double scale, double MATRIX(c, n), double MATRIX(a, depth),
                           double MATRIX(b, n)) {
    PARALLEL FOR(i, 0, m) FOR(j, 0, n) {
        c[i][j] = 0;
        FOR(k, 0, depth) c[i][j] += scale * a[i][k] * b[k][j];
    }
}

void peer_two_mm(long ni, long nj, long nk, long nl, double MATRIX(ab, nj), double MATRIX(a, nk), double MATRIX(b, nj),
                 double MATRIX(c, nl), double MATRIX(d, nl)) {
    product(ni, nj, nk, ALPHA, ab, a, b);
    PARALLEL FOR(i, 0, ni) FOR(j, 0, nl) {
        d[i][j] *= BETA;
        FOR(k, 0, nj) d[i][j] += ab[i][k] * c[k][j];
    }
}

void peer_three_mm(long ni, long nj, long nk, long nl, long nm, double MATRIX(e, nj), double MATRIX(a, nk),
                   double MATRIX(b, nj), double MATRIX(f, nl), double MATRIX(c, nm), double MATRIX(d, nl),
                   double MATRIX(g, nl)) {
    product(ni, nj, nk, 1, e, a, b);
    product(nj, nl, nm, 1, f, c, d);
    product(ni, nl, nj, 1, g, e, f);
}

void peer_atax(long m, long n, double MATRIX(a, n), double VECTOR(x), double VECTOR(y), double VECTOR(ax)) {
    FOR(j, 0, n) y[j] = 0;
    PRAGMA(omp parallel for reduction(+ : y[:n])) FOR(i, 0, m) {
        ax[i] = 0;
        FOR(j, 0, n) ax[i] += a[i][j] * x[j];
        FOR(j, 0, n) y[j] += a[i][j] * ax[i];
    }
}

void peer_bicg(long m, long n, double MATRIX(a, m), double VECTOR(s), double VECTOR(q), double VECTOR(p),
               double VECTOR(r)) {
    FOR(j, 0, m) s[j] = 0;
    PRAGMA(omp parallel for reduction(+ : s[:m])) FOR(i, 0, n) {
        q[i] = 0;
        FOR(j, 0, m) {
            s[j] += r[i] * a[i][j];
            q[i] += a[i][j] * p[j];
        }
    }
}

void peer_doitgen(long nr, long nq, long np, double a[restrict][nq][np], double MATRIX(c, np), double VECTOR(last)) {
    PARALLEL FOR(r, 0, nr) FOR(q, 0, nq) {
#ifdef _OPENMP
        double sum[np];
#else
        double *restrict sum = last;
#endif
        FOR(p, 0, np) {
            sum[p] = 0;
            FOR(s, 0, np) sum[p] += a[r][q][s] * c[s][p];
        }
        FOR(p, 0, np) a[r][q][p] = sum[p];
    }
    FOR(p, 0, np) last[p] = a[nr - 1][nq - 1][p];
}

void peer_mvt(long n, double VECTOR(x1), double VECTOR(x2), double VECTOR(y1), double VECTOR(y2), double MATRIX(a, n)) {
    PARALLEL FOR(i, 0, n) FOR(j, 0, n) x1[i] += a[i][j] * y1[j];
    PARALLEL FOR(i, 0, n) FOR(j, 0, n) x2[i] += a[j][i] * y2[j];
}

void peer_cholesky(long n, double MATRIX(a, n)) {
    FOR(i, 0, n) {
        FOR(j, 0, i) {
            FOR(k, 0, j) a[i][j] -= a[i][k] * a[j][k];
            a[i][j] /= a[j][j];
        }
        FOR(k, 0, i) a[i][i] -= a[i][k] * a[i][k];
        a[i][i] = sqrt(a[i][i]);
    }
}

void peer_durbin(long n, double VECTOR(r), double VECTOR(y), double VECTOR(z)) {
    double beta = 1, alpha = y[0] = -r[0];
    FOR(k, 1, n) {
        beta *= 1 - alpha * alpha;
        double sum = 0;
        FOR(i, 0, k) sum += r[k - i - 1] * y[i];
        alpha = -(r[k] + sum) / beta;
        FOR(i, 0, k) z[i] = y[i] + alpha * y[k - i - 1];
        FOR(i, 0, k) y[i] = z[i];
        y[k] = alpha;
    }
}

void peer_gramschmidt(long m, long n, double MATRIX(a, n), double MATRIX(r, n), double MATRIX(q, n)) {
    FOR(k, 0, n) {
        double norm = 0;
        FOR(i, 0, m) norm += a[i][k] * a[i][k];
        r[k][k] = sqrt(norm);
        FOR(i, 0, m) q[i][k] = a[i][k] / r[k][k];
        PARALLEL FOR(j, k + 1, n) {
            r[k][j] = 0;
            FOR(i, 0, m) r[k][j] += q[i][k] * a[i][j];
            FOR(i, 0, m) a[i][j] -= q[i][k] * r[k][j];
        }
    }
}

void peer_lu(long n, double MATRIX(a, n)) {
    FOR(i, 0, n) {
        FOR(j, 0, i) {
            FOR(k, 0, j) a[i][j] -= a[i][k] * a[k][j];
            a[i][j] /= a[j][j];
        }
        PARALLEL FOR(j, i, n) FOR(k, 0, i) a[i][j] -= a[i][k] * a[k][j];
    }
}

void peer_ludcmp(long n, double MATRIX(a, n), double VECTOR(b), double VECTOR(x), double VECTOR(y)) {
    FOR(i, 0, n) {
        FOR(j, 0, i) {
            double w = a[i][j];
            FOR(k, 0, j) w -= a[i][k] * a[k][j];
            a[i][j] = w / a[j][j];
        }
        PARALLEL FOR(j, i, n) {
            double w = a[i][j];
            FOR(k, 0, i) w -= a[i][k] * a[k][j];
            a[i][j] = w;
        }
    }
    FOR(i, 0, n) {
        double w = b[i];
        FOR(j, 0, i) w -= a[i][j] * y[j];
        y[i] = w;
    }
    FOR_DOWN(i, 0, n) {
        double w = y[i];
        FOR(j, i + 1, n) w -= a[i][j] * x[j];
        x[i] = w / a[i][i];
    }
}

void peer_trisolv(long n, double MATRIX(l, n), double VECTOR(x), double VECTOR(b)) {
    FOR(i, 0, n) {
        x[i] = b[i];
        FOR(j, 0, i) x[i] -= l[i][j] * x[j];
        x[i] /= l[i][i];
    }
}
