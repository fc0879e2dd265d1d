//! What a launch and a process count.

use offload_sim::{Config, InstructionKind, LaunchCounts, ProcessCounts, Shape, Traffic};

use crate::machine::{Machine, STREAM};

/// The counts of two warps, with `%d0` at `stride * %t` bytes into the buffer and `%d1` as far into the tile.
fn strided(stride: u32, code: &str) -> LaunchCounts {
    let body =
        format!("mad.wide.u32 %d0, %t, {stride}, %buf; mov.u64 %d1, tile; mad.wide.u32 %d1, %t, {stride}, %d1; {code}");
    let mut machine = Machine::new(Config { count: true, ..Config::default() });
    let buffer = machine.counting(1024);
    machine.run_on(&body, Shape::linear(1, 64), buffer, 0).unwrap();
    machine.driver.last_launch().unwrap().clone()
}

#[test]
fn sectors_against_bytes_used() {
    let traffic = |sectors, bytes_used| Traffic { requests: 2, sectors, bytes_used };
    assert_eq!(strided(4, "ld.global.u32 %r0, [%d0];").global_loads, traffic(8, 256));
    assert_eq!(strided(4, "ld.global.nc.u32 %r0, [%d0+4];").global_loads, traffic(10, 256));
    assert_eq!(strided(0, "ld.u32 %r0, [%d0];").global_loads, traffic(2, 8));
    assert_eq!(strided(64, "st.global.u32 [%d0], 0;").global_stores, traffic(64, 256));
    assert_eq!(strided(16, "cp.async.cg.shared.global [%d1], [%d0], 16;").global_loads, traffic(32, 1024));
}

#[test]
fn bank_conflicts() {
    let conflicts = |stride, code| strided(stride, code).shared.bank_conflicts;
    let (word, vector) = ("st.volatile.shared.u32 [%d1], 0;", "st.shared.v4.u32 [%d1], {0, 0, 0, 0};");
    assert_eq!([0, 4, 8, 12, 64].map(|stride| conflicts(stride, word)), [0, 0, 2, 0, 30]);
    assert_eq!([16, 32].map(|stride| conflicts(stride, vector)), [0, 8]);
}

#[test]
fn instructions_are_counted_for_each_thread_that_runs_them() {
    let counts = strided(0, "setp.lt.u32 %p0, %t, 5; @%p0 fma.rn.f32 %r0, %t, %t, %t; bar.sync 0;");
    let kinds = [InstructionKind::Fma, InstructionKind::Barrier, InstructionKind::Float];
    assert_eq!(kinds.map(|kind| counts.instructions(kind)), [5, 64, 0]);
}

#[test]
fn a_process_counts_its_calls_even_when_launches_count_nothing() {
    let mut machine = Machine::default();
    let buffer = machine.counting(10);
    machine.run_on("", Shape::linear(1, 1), buffer, 3).unwrap();
    machine.driver.copy(STREAM, buffer, buffer + 8, 8).unwrap();
    machine.driver.free(buffer).unwrap();
    let transfers = ProcessCounts { bytes_to_device: 40, bytes_to_host: 12, bytes_on_device: 8, ..Default::default() };
    assert_eq!(
        machine.driver.totals(),
        ProcessCounts { allocations: 1, frees: 1, module_loads: 1, launches: 1, ..transfers }
    );
    assert_eq!(machine.driver.last_launch(), None);
}

#[test]
fn a_sample_runs_whole_blocks_until_its_instructions_are_spent() {
    let effort = |sample| {
        let mut machine = Machine::new(Config { count: true, sample, ..Config::default() });
        let buffer = machine.counting(64);
        let body =
            "mad.wide.u32 %d0, %t, 4, %buf; ld.global.u32 %r0, [%d0]; ld.global.u32 %r1, [%d0]; add.u32 %r0, %r0, %r1;";
        machine.run_on(body, Shape::linear(5, 64), buffer, 0).unwrap();
        machine
            .driver
            .last_launch()
            .unwrap()
            .effort
            .as_ref()
            .map(|it| (it.blocks, it.cycles.map(|all| all / it.blocks / 100), it.sectors))
    };
    // The warps wait once and together, and a block's second load finds its eight sectors touched.
    assert_eq!(
        [None, Some(1), Some(1 << 20)].map(effort),
        [None, Some((1, [2, 6], [8, 0])), Some((5, [2, 6], [40, 0]))]
    );
}
