//! The prices of European call and put options.

use crate::arrays::Array;
use crate::inputs::{Inputs, zeros};
use crate::problem::{Case, Problem, Size};

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;

/// The normal distribution function, by a polynomial that is good to 1e-7.
fn normal_below(d: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.231_641_9 * d.abs());
    let series = t * (0.319_381_54 + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_255_9 + t * 1.330_274_5))));
    let tail = 0.398_942_3 * (-0.5 * d * d).exp() * series;
    if d > 0.0 { 1.0 - tail } else { tail }
}

fn price(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    let spread = VOLATILITY * years.sqrt();
    let d1 = ((spot / strike).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / spread;
    let discounted = strike * (-RATE * years).exp();
    let call = spot * normal_below(d1) - discounted * normal_below(d1 - spread);
    (call, call - spot + discounted)
}

#[cfg_attr(feature = "exact", offload_rt::offload(best_effort))]
#[cfg_attr(feature = "reassociate", offload_rt::offload(best_effort, reassociate))]
fn black_scholes(
    n: usize,
    spot: &Array<f32>,
    strike: &Array<f32>,
    years: &Array<f32>,
    call: &mut Array<f32>,
    put: &mut Array<f32>,
) {
    for i in 0..n {
        let prices = price(spot[i], strike[i], years[i]);
        call[i] = prices.0;
        put[i] = prices.1;
    }
}

fn with_rayon(spot: &[f32], strike: &[f32], years: &[f32], call: &mut [f32], put: &mut [f32]) {
    use rayon::prelude::*;

    (call, put, spot, strike, years)
        .into_par_iter()
        .with_min_len(1 << 11)
        .for_each(|(call, put, spot, strike, years)| (*call, *put) = price(*spot, *strike, *years));
}

pub fn problem(size: &Size) -> Box<dyn Case> {
    let [n] = size.pick([10_000], [1 << 23], [1_000_003]);
    let mut inputs = Inputs::new();
    let arrays = (
        inputs.between(n, 5.0, 30.0),
        inputs.between(n, 1.0, 100.0),
        inputs.between(n, 0.25, 10.0),
        zeros(n),
        zeros(n),
    );
    Problem::new(&[n], 60 * n, arrays, move |(spot, strike, years, call, put)| {
        black_scholes(n, spot, strike, years, call, put)
    })
    .rayon(move |(spot, strike, years, call, put)| with_rayon(spot, strike, years, call, put))
    .tolerance(1e-4)
    .transcendental()
}
