//! Whole programs that must give their plain result on every device.
//!
//! A case is a file with a `run` function and a `//! tolerance:` line. Each of its offloaded functions that is not
//! `best_effort` must launch a parallel kernel.

// The cases are written as users write, which is not always as clippy would.
#![allow(clippy::style, clippy::complexity, clippy::manual_memcpy, clippy::mut_range_bound)]

use std::cell::LazyCell;

use offload_rt::{Device, record, with_device};
use offload_suite::everywhere;

mod basics {
    pub mod elementwise;
    pub mod matrices;
    pub mod panics;
    pub mod time_steps;
    pub mod unroll_hints;
}

// Some of these declare things only to see that they are not used.
#[allow(unused, clippy::derive_ord_xor_partial_ord)]
mod exactness {
    pub mod block_item_shadows_local;
    pub mod cfg_in_macro;
    pub mod closure_copy;
    pub mod deep_recursion;
    pub mod impl_bound_unmet;
    pub mod impl_trait_return;
    pub mod lazy_lock_deadlock;
    pub mod macro_made_function;
    pub mod macro_made_helper;
    pub mod panic_before_endless_loop;
    pub mod rounding_under_reassociate;

    pub mod skipped_item_panics;
    pub mod std_member_shadowed;
    pub mod take_while_resumes;
    pub mod temp_vec_inclusive_max;
    pub mod temp_vec_masked_len;
    pub mod temp_vec_segfault;
    pub mod tuple_cmp_uses_ord;
}

mod programs {
    pub mod audio_dsp;

    pub mod block_hashing;
    pub mod lattice_boltzmann;
    pub mod llm_block;
    pub mod nbody;
    pub mod nested_offload;
    pub mod photo_filters;
    pub mod polybench_style;
    pub mod ray_tracer;
    pub mod sequence_dp;
    pub mod stable_fluids;
}

mod semantics {
    pub mod accumulator_read_in_loop;
    pub mod column_overflows_row;
    pub mod duplicate_scatter;
    pub mod last_value;
    pub mod looks_like_reduction;
    pub mod many_rows;
    pub mod nan_min_max;
    pub mod no_fast_math;
    pub mod range_edges;
    pub mod saturating_casts;
    pub mod shadowing;
    pub mod struct_layout;
    pub mod wrapping_and_widths;
    pub mod zero_length;
}

macro_rules! cases {
    ($folder:ident: $($case:ident),* $(,)?) => {$(
        #[test]
        fn $case() {
            check(include_str!(concat!(stringify!($folder), "/", stringify!($case), ".rs")), $folder::$case::run);
        }
    )*};
}

cases! {
    basics: elementwise, matrices, panics, time_steps, unroll_hints,
}
cases! {
    exactness: block_item_shadows_local, cfg_in_macro, closure_copy, deep_recursion, impl_bound_unmet,
    impl_trait_return, lazy_lock_deadlock, macro_made_function, macro_made_helper, panic_before_endless_loop,
    rounding_under_reassociate,  skipped_item_panics, std_member_shadowed, take_while_resumes,
    temp_vec_inclusive_max, temp_vec_masked_len, temp_vec_segfault, tuple_cmp_uses_ord,
}
cases! {
    programs: audio_dsp, block_hashing, lattice_boltzmann, llm_block, nbody, nested_offload, photo_filters,
    polybench_style, ray_tracer, sequence_dp, stable_fluids,
}
cases! {
    semantics: accumulator_read_in_loop, column_overflows_row, duplicate_scatter, last_value, looks_like_reduction,
    many_rows, nan_min_max, no_fast_math, range_edges, saturating_casts, shadowing, struct_layout,
    wrapping_and_widths, zero_length,
}

fn check(source: &str, run: fn() -> Vec<f64>) {
    let tolerance = source.lines().find_map(|line| line.strip_prefix("//! tolerance: ")).expect("a tolerance line");
    let tolerance: f64 = tolerance.parse().expect("a number");
    let expected = LazyCell::new(|| with_device(Device::Plain, run));
    everywhere(|device| {
        let (actual, reports) = record(run);
        assert_eq!(actual.len(), expected.len());
        for (at, (got, want)) in actual.iter().zip(&*expected).enumerate() {
            let identical = got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan());
            let close = (got - want).abs() < tolerance * want.abs().max(1.0);
            assert!(identical || close, "value {at} is {got:?} on the {device}, and {want:?} in plain code");
        }
        for function in must_launch(source) {
            let launched =
                reports.iter().any(|r| r.function == function && r.device == device && r.parallel_kernels > 0);
            assert!(launched, "{function} launched no parallel kernel on the {device}");
        }
    });
}

/// The names of the functions that are offloaded without `best_effort`.
fn must_launch(source: &str) -> impl Iterator<Item = &str> {
    source.split("#[offload").skip(1).filter_map(|rest| {
        let (options, item) = rest.split_once("fn ")?;
        item.split(['(', '<']).next().filter(|name| !options.contains("best_effort") && !name.starts_with('$'))
    })
}
