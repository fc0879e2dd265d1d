//! The runtime's promises, on functions that the macro compiled.

use offload_rt::{Buffer, Device, Gpu, offload, record, with_device};
use offload_suite::{Process, Totals, launches_everywhere, on_cpu};

const PAST_32_BITS: usize = (1 << 32) + 1000;

#[offload]
fn stamp(first: usize, end: usize, bytes: &mut [u8]) {
    for i in first..end {
        bytes[i] = (i >> 28) as u8;
    }
}

#[offload]
fn stamp_rows(first: usize, end: usize, width: usize, bytes: &mut [u8]) {
    for y in first..end {
        for x in 0..8 {
            bytes[y * width + x] = x as u8 + 1;
        }
    }
}

#[offload]
fn last_index(end: usize) -> usize {
    let mut last = 0;
    for i in 0..end {
        last = i.max(last);
    }
    last
}

#[offload]
fn smooth(old: &Buffer<f32>, new: &mut Buffer<f32>) {
    for i in 1..old.len() - 1 {
        new[i] = 0.5 * (old[i - 1] + old[i + 1]);
    }
}

#[offload]
fn squares_of_sums(x: &[f32], y: &[f32], out: &mut [f32]) {
    let mut sums = vec![0.0; x.len()];
    for i in 0..x.len() {
        sums[i] = x[i] + y[i];
    }
    for i in 0..x.len() {
        out[i] = sums[i] * sums[x.len() - 1 - i];
    }
}

#[offload]
fn peaks_and_ranks(rounds: usize, x: &mut [u32], ranks: &mut [u32]) -> Option<usize> {
    for _ in 0..rounds {
        let (mut best, mut at) = (0, 0);
        for i in 0..x.len() {
            if x[i] > best {
                (best, at) = (x[i], i);
            }
        }
        x[at] = 0;
    }
    let mut total = 0u32;
    for i in 0..x.len() {
        total = total.wrapping_add(x[i]);
        ranks[i] = total;
    }
    ranks.iter().position(|&rank| rank > 100_000)
}

#[test]
fn the_report_counts_every_launch_that_the_driver_sees() {
    Process::simulator().counted().run(|| {
        let (mut x, mut ranks) = (Vec::from_iter(0..20_000), vec![0; 20_000]);
        let (found, reports) = record(|| peaks_and_ranks(3, &mut x, &mut ranks));
        Gpu::current().unwrap().synchronize().unwrap();
        assert_eq!((found, reports[0].kernels), (Some(447), Totals::now().launches));
        assert!((5..reports[0].kernels).contains(&reports[0].parallel_kernels), "{reports:?}");
    });
}

/// The array is zeroed by the system, so only the pages that are touched take memory.
#[test]
fn subscripts_pass_32_bits() {
    launches_everywhere(|| {
        let mut bytes = vec![0; PAST_32_BITS];
        stamp((1 << 32) - 500, PAST_32_BITS, &mut bytes);
        assert_eq!(bytes[(1 << 32) - 501..], [&[0][..], &[15; 500], &[16; 1000]].concat());

        stamp_rows((1 << 16) - 1, (1 << 16) + 1, 1 << 16, &mut bytes);
        assert_eq!(bytes[1 << 32..][..9], [1, 2, 3, 4, 5, 6, 7, 8, 16]);
        assert_eq!(bytes[..1000], [0; 1000]);
    });
}

/// GPU kernels address the first of these arrays in 32 bits, and the others in 64.
#[test]
fn subscripts_near_31_bits() {
    launches_everywhere(|| {
        for len in [1_999_999_999, (1 << 31) + 100, (1 << 32) - 1] {
            let mut bytes = vec![0; len];
            stamp_rows(len / 9 - 2, len / 9, 9, &mut bytes);
            assert_eq!(bytes[len / 9 * 9 - 11..][..11], [8, 0, 1, 2, 3, 4, 5, 6, 7, 8, 0]);
        }
    });
}

#[test]
fn a_loop_has_more_than_2_to_the_32_iterations() {
    with_device(Device::Cpu, || assert_eq!(last_index(PAST_32_BITS), PAST_32_BITS - 1));
}

#[test]
fn buffers_cross_the_bus_once_for_many_calls() {
    let steps = |count: usize| {
        let mut fields = [(); 2].map(|()| (0..1000).map(|i| (i % 7) as f32).collect::<Buffer<_>>());
        for _ in 0..count {
            let [old, new] = &mut fields;
            smooth(old, new);
            fields.swap(0, 1);
        }
        fields[0].to_vec()
    };
    let expected = with_device(Device::Plain, || steps(50));
    on_cpu(|| assert_eq!(steps(50), expected));
    Process::simulator().counted().run(|| {
        let totals = Totals::during(|| assert_eq!(steps(50), expected));
        assert_eq!(totals.launches, 50);
        assert!(totals.bytes_to_device <= 8000 && totals.bytes_to_host <= 4000, "{totals:?}");
    });
}

#[test]
fn a_repeated_call_moves_only_its_inputs_and_outputs_and_allocates_nothing() {
    Process::simulator().counted().run(|| {
        let (x, mut out) = (vec![1.0; 1000], vec![0.0; 2000]);
        squares_of_sums(&x, &[2.0; 1000], &mut out);
        let totals = Totals::during(|| squares_of_sums(&x, &[3.0; 1000], &mut out));
        assert_eq!((totals.bytes_to_device, totals.bytes_to_host, totals.allocations), (8000, 4000, 0));
        assert_eq!(out, [[16.0; 1000], [0.0; 1000]].concat());
    });
}

#[test]
fn auto_keeps_a_tiny_call_plain_and_gives_a_large_one_to_the_cpu() {
    Process::without_driver().run(|| {
        let mut bytes = vec![0; 1 << 22];
        let ((), reports) = record(|| [4, 1 << 22].into_iter().for_each(|end| stamp(0, end, &mut bytes)));
        assert_eq!(Vec::from_iter(reports.iter().map(|report| report.device)), [Device::Plain, Device::Cpu]);
    });
}
