/* The C peers are the Rust kernels' loops, in the same order. Built with -fopenmp, they also have the pragmas that are
 * legal without restructuring them. */

#include "constants.h"

#define FOR(i, first, end) for (long i = (first); i < (end); i++)
#define FOR_DOWN(i, first, end) for (long i = (end) - 1; i >= (first); i--)
#define VECTOR(name) name[restrict]
#define MATRIX(name, columns) name[restrict][columns]

#ifdef _OPENMP
#define PRAGMA(text) _Pragma(#text)
#else
#define PRAGMA(text)
#endif
#define PARALLEL PRAGMA(omp parallel for)
/* For triangular loops. */
#define UNEVEN PRAGMA(omp parallel for schedule(dynamic, 4))
