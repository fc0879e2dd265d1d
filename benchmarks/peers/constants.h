/* What the C and CUDA peers share. The values are those of the Rust kernels. */

#include <math.h>

#ifdef __CUDACC__
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

#define ALPHA 1.5
#define BETA 1.2

/* deriche */
#define A1 0.0625f
#define A2 -0.0365f
#define A3 0.0608f
#define A4 -0.0379f
#define B1 1.5576f
#define B2 -0.6065f

/* black_scholes */
#define RATE 0.02f
#define VOLATILITY 0.3f

ANYWHERE static inline int larger(int a, int b) { return a > b ? a : b; }
ANYWHERE static inline int smaller(int a, int b) { return a < b ? a : b; }

ANYWHERE static inline float normal_below(float d) {
    float t = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float series = t * (0.31938154f + t * (-0.35656378f + t * (1.7814779f + t * (-1.8212559f + t * 1.3302745f))));
    float tail = 0.3989423f * expf(-0.5f * d * d) * series;
    return d > 0.0f ? 1.0f - tail : tail;
}

ANYWHERE static inline void price(float spot, float strike, float years, float *call, float *put) {
    float spread = VOLATILITY * sqrtf(years);
    float d1 = (logf(spot / strike) + (RATE + 0.5f * VOLATILITY * VOLATILITY) * years) / spread;
    float discounted = strike * expf(-RATE * years);
    float value = spot * normal_below(d1) - discounted * normal_below(d1 - spread);
    *call = value;
    *put = value - spot + discounted;
}
