//! Arrays stay on the GPU between the regions of a call, and plain code never sees an old value.

use std::cell::Cell;
use std::hint::black_box;

use offload_rt::{offload, record};
use offload_suite::Process;

use crate::{N, check, ramp};

/// Asserts how many arrays of `N` floats a call moves each way.
#[track_caller]
fn moves(arrays: [u64; 2], call: impl FnOnce()) {
    Process::simulator().run(|| {
        let report = record(call).1.remove(0);
        assert_eq!([report.to_device, report.to_host], arrays.map(|count| count * N as u64 * 4), "{report}");
    });
}

struct State {
    cells: Vec<f32>,
    log: Vec<String>,
}

impl State {
    #[offload(best_effort)]
    fn advance(&mut self, rates: &[f32]) {
        for step in 0..5 {
            self.log.push(format!("{step} {} {}", self.cells.len(), rates[0]));
            for i in 0..self.cells.len() {
                self.cells[i] += rates[i];
            }
        }
    }
}

#[test]
fn plain_code_that_leaves_the_elements_alone_costs_no_transfer() {
    let mut state = State { cells: ramp(N), log: Vec::new() };
    moves([2, 1], || state.advance(&ramp(N)));
}

#[test]
fn a_temporary_never_crosses_the_bus() {
    #[offload]
    fn reverse(x: &mut [f32]) {
        let n = x.len();
        let mut copy = vec![0.0; n];
        for i in 0..n {
            copy[i] = x[i];
        }
        black_box(());
        for i in 0..n {
            x[i] = copy[n - 1 - i];
        }
    }
    check(|| {
        let mut x = ramp(N);
        reverse(&mut x);
        x
    });
    moves([1, 1], || reverse(&mut ramp(N)));
}

#[test]
fn plain_code_reads_and_writes_between_regions() {
    #[offload(best_effort)]
    fn edit(x: &mut [f32]) -> Vec<String> {
        let mut seen = Vec::new();
        while black_box(x[1]) < 9.0 {
            for v in x.iter_mut() {
                *v += 1.0;
            }
            if seen.len() == 2 {
                seen.push(format!("{x:.1?}"));
                continue;
            }
            seen.push(String::new());
            if seen.len() == 5 {
                let alias = black_box(&mut x[..4]);
                alias[3] = 50.0;
            }
        }
        seen
    }
    check(|| {
        let mut x = ramp(N);
        (edit(&mut x), x)
    });
}

#[test]
fn a_borrowed_part_is_current_for_its_owner() {
    #[offload]
    fn halves() -> Vec<f32> {
        let mut all: Vec<f32> = black_box(ramp(N));
        let front: &mut [f32] = black_box(&mut all[..N / 2]);
        for v in front.iter_mut() {
            *v = 1.0;
        }
        black_box(());
        for v in &mut all {
            *v += 2.0;
        }
        black_box(all)
    }
    check(halves);
}

#[test]
fn a_destructor_sees_the_results() {
    struct Reporter<'a>(Vec<f32>, &'a Cell<f32>);
    impl Drop for Reporter<'_> {
        fn drop(&mut self) {
            self.1.set(self.0[7]);
        }
    }
    #[offload]
    fn work(seen: &Cell<f32>) {
        let mut reporter: Reporter = black_box(Reporter(ramp(N), seen));
        for v in &mut reporter.0 {
            *v += 100.0;
        }
    }
    check(|| {
        let seen = Cell::new(0.0);
        work(&seen);
        seen
    });
}

#[test]
fn swapped_arrays_stay() {
    struct Fields {
        old: Vec<f32>,
        new: Vec<f32>,
    }
    #[offload]
    fn fields(it: &mut Fields) {
        for _ in 0..5 {
            for i in 0..N {
                it.new[i] = it.old[N - 1 - i] + 1.0;
            }
            std::mem::swap(&mut it.old, &mut it.new);
            // This keeps the time loop plain.
            std::thread::yield_now();
        }
    }
    #[offload]
    fn in_one_region(it: &mut Fields) {
        for _ in 0..5 {
            for i in 0..N {
                it.new[i] = it.old[N - 1 - i] + 1.0;
            }
            std::mem::swap(&mut it.old, &mut it.new);
        }
    }
    #[offload]
    fn slices<'a>(mut old: &'a mut [f32], mut new: &'a mut [f32]) {
        for _ in 0..5 {
            for i in 0..N {
                new[i] = old[N - 1 - i] + 1.0;
            }
            (old, new) = (new, old);
        }
    }
    #[offload]
    fn with_a_local(state: &mut Vec<f32>) {
        use std::mem::swap;
        let mut next = vec![0.0; N];
        for _ in 0..5 {
            for i in 0..N {
                next[i] = state[N - 1 - i] + 1.0;
            }
            swap(state, &mut next);
            std::thread::yield_now();
        }
    }
    check(|| {
        let mut it = Fields { old: ramp(N), new: ramp(N) };
        fields(&mut it);
        in_one_region(&mut it);
        slices(&mut it.old, &mut it.new);
        with_a_local(&mut it.old);
        (it.old, it.new)
    });
    moves([1, 2], || fields(&mut Fields { old: ramp(N), new: ramp(N) }));
    moves([2, 2], || in_one_region(&mut Fields { old: ramp(N), new: ramp(N) }));
    moves([1, 2], || slices(&mut ramp(N), &mut ramp(N)));
    moves([1, 2], || with_a_local(&mut ramp(N)));
}

#[test]
fn swapping_inline_arrays_moves_their_elements() {
    #[offload]
    fn arrays(old: &mut [f32; N], new: &mut [f32; N]) {
        for step in 0..3 {
            for i in 0..N {
                new[i] = old[N - 1 - i] + 1.0;
            }
            _ = black_box(step);
            std::mem::swap(old, new);
        }
    }
    check(|| {
        let (mut old, mut new) = (ramp(N).try_into().unwrap(), [0.0; N]);
        arrays(&mut old, &mut new);
        (old, new)
    });
}

#[test]
fn a_field_behind_deref_is_current() {
    struct Wrapper(State);
    impl std::ops::Deref for Wrapper {
        type Target = State;
        fn deref(&self) -> &State {
            &self.0
        }
    }
    #[offload]
    fn peek(wrapper: &mut Wrapper) -> String {
        for v in &mut wrapper.0.cells {
            *v += 1.0;
        }
        format!("{:?}", wrapper.cells)
    }
    check(|| peek(&mut Wrapper(State { cells: ramp(N), log: Vec::new() })));
}

#[test]
fn swapped_references_stay_until_their_owner_is_used() {
    #[offload]
    fn shadowing(old: &mut [f32], new: &mut [f32]) {
        let (mut old, mut new) = (old, new);
        for _ in 0..5 {
            for i in 0..N {
                new[i] = old[N - 1 - i] + 1.0;
            }
            std::mem::swap(&mut old, &mut new);
        }
    }
    #[offload]
    fn borrowing(state: &mut [f32]) -> String {
        let mut scratch = vec![0.0; N];
        let (mut old, mut new) = (&mut *state, &mut scratch[..]);
        for _ in 0..5 {
            for i in 0..N {
                new[i] = old[N - 1 - i] + 1.0;
            }
            (old, new) = (new, old);
        }
        format!("{scratch:?}")
    }
    check(|| {
        let (mut a, mut b) = (ramp(N), ramp(N));
        shadowing(&mut a, &mut b);
        (borrowing(&mut a), a, b)
    });
    moves([2, 2], || shadowing(&mut ramp(N), &mut ramp(N)));
    moves([1, 2], || drop(borrowing(&mut ramp(N))));
}

#[test]
fn a_reference_that_is_pointed_elsewhere_does_not_stay() {
    #[offload]
    fn redirected(first: &mut [f32]) -> String {
        let mut target = &mut *first;
        target[0] = black_box(1.0);
        let mut other: Vec<f32> = black_box(ramp(N));
        target = &mut other[..];
        for v in target.iter_mut() {
            *v += 1.0;
        }
        format!("{other:?}")
    }
    check(|| redirected(&mut ramp(N)));
}
