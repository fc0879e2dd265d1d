//! Long runs of launches, which become CUDA graphs when they repeat.

use offload_rt::{Device, offload, with_device};
use offload_suite::{Process, Totals};

/// Too many for one block to run the whole time loop.
const LEN: u32 = 3000;

/// Every step launches the same two kernels with the same arguments.
#[offload]
fn stir(steps: usize, by: u32, a: &mut [u32], b: &mut [u32]) {
    for _ in 0..steps {
        for i in 0..a.len() {
            b[i] = a[a.len() - 1 - i].wrapping_mul(3).wrapping_add(by);
        }
        for i in 0..a.len() {
            a[i] = b[i] ^ b[i / 2] >> 3;
        }
    }
}

/// Each step has arguments of its own.
#[offload]
fn stir_by_step(steps: usize, by: u32, a: &mut [u32], b: &mut [u32]) {
    for step in 0..steps {
        for i in 0..a.len() {
            b[i] = a[a.len() - 1 - i].wrapping_mul(3).wrapping_add(by ^ step as u32);
        }
        for i in 0..a.len() {
            a[i] = b[i] ^ b[i / 2] >> 3;
        }
    }
}

type Stir = fn(usize, u32, &mut [u32], &mut [u32]);

fn stirred(stir: Stir, steps: usize, by: u32) -> Vec<u32> {
    let (mut a, mut b) = (Vec::from_iter(0..LEN), vec![0; LEN as usize]);
    stir(steps, by, &mut a, &mut b);
    a
}

/// The graphs that a call launches. Its result must be the plain code's.
fn graphs(stir: Stir, steps: usize, by: u32) -> u64 {
    let expected = with_device(Device::Plain, || stirred(stir, steps, by));
    let totals = Totals::during(|| assert_eq!(stirred(stir, steps, by), expected));
    assert_eq!(totals.launches, 2 * steps as u64);
    totals.graph_launches
}

#[test]
fn a_time_loop_becomes_a_graph_within_one_call() {
    Process::simulator().counted().run(|| assert_eq!([graphs(stir, 3, 1), graphs(stir, 320, 1)], [0, 3]));
}

#[test]
fn a_graph_serves_only_launches_with_the_same_arguments() {
    Process::simulator().counted().run(|| {
        let counts = Vec::from_iter((0..8).map(|_| graphs(stir_by_step, 70, 1)));
        assert_eq!((counts[0], counts[7]), (0, 2));
        assert_eq!(graphs(stir_by_step, 70, 2), 0);
    });
}

#[test]
fn a_driver_before_cuda_11_4_gets_single_launches() {
    Process::simulator().counted().env("OFFLOAD_SIM_DRIVER", 11020).run(|| assert_eq!(graphs(stir, 320, 1), 0));
}

#[test]
fn a_launch_that_fails_within_a_graph_is_reported() {
    Process::simulator().env("OFFLOAD_SIM_FAIL", "launch@300").run(|| {
        let outcome = std::panic::catch_unwind(|| stirred(stir, 320, 1));
        assert!(offload_suite::message_of(outcome.unwrap_err()).contains("cuGraphLaunch returned error 701"));
    });
}
