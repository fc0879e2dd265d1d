//! Each kind of race, and a twin that is properly ordered.

use offload_sim::Config;
use offload_sim::FaultKind::{NonCoherent, Race, Uninitialised};

use crate::machine::{Machine, twins};

const CLEAR: &str = "st.shared.u32 [%slot], 0; bar.sync 0;";
const BARRIER: [&str; 2] = ["", "bar.sync 0;"];

/// Puts the address of the shared word of thread `%t ^ bit` in `%d0`.
fn partner(bit: u32) -> String {
    format!("xor.b32 %r1, %t, {bit}; mov.u64 %d0, tile; mad.wide.u32 %d0, %r1, 4, %d0;")
}

#[test]
fn a_missing_barrier_before_a_read() {
    let body = format!("{CLEAR} {} st.shared.u32 [%slot], %t; # ld.shared.u32 %r0, [%d0];", partner(32));
    twins(Race, 2, 64, &body, BARRIER);
}

#[test]
fn a_missing_barrier_before_a_write() {
    let body = format!("{CLEAR} ld.shared.u32 %r0, [tile]; # st.shared.u32 [%slot], 1;");
    twins(Race, 2, 64, &body, BARRIER);
}

#[test]
fn a_missing_barrier_before_a_broadcast() {
    for writer in [0, 1, 20] {
        let body = format!(
            "{CLEAR} setp.eq.u32 %p0, %t, {writer}; @%p0 st.shared.u32 [tile], 1; # ld.shared.u32 %r0, [tile];"
        );
        twins(Race, 1, 32, &body, BARRIER);
    }
    let body = format!(
        "{CLEAR} setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u32 [tile], 1; setp.lt.u32 %p0, %t, #;
        bmsk.clamp.b32 %r1, 0, #; @%p0 bar.warp.sync %r1; ld.shared.u32 %r0, [tile];"
    );
    twins(Race, 1, 32, &body, ["16", "32"]);
}

#[test]
fn the_lanes_of_a_warp_need_a_barrier_too() {
    let body = format!("{CLEAR} {} st.shared.u32 [%slot], %t; # ld.shared.u32 %r0, [%d0];", partner(1));
    twins(Race, 1, 64, &body, ["", "bar.warp.sync -1;"]);
    let split = |lanes: u32| {
        format!(
            "mov.u32 %r2, %lanemask_eq; and.b32 %r2, %r2, {lanes}; setp.ne.u32 %p0, %r2, 0;
            selp.b32 %r2, {lanes}, {}, %p0; bar.warp.sync %r2;",
            !lanes
        )
    };
    twins(Race, 1, 64, &body, [&split(0x5555_5555), &split(0xffff)]);
}

#[test]
fn a_warp_barrier_does_not_order_other_warps() {
    let body = format!("{CLEAR} ld.shared.u32 %r0, [tile]; # st.shared.u32 [%slot], 1;");
    twins(Race, 1, 96, &body, ["bar.warp.sync -1;", "barrier.sync 0;"]);
}

#[test]
fn two_writes_to_one_word() {
    twins(Race, 1, 2, "st.shared.u32 [#], 1;", ["tile", "%slot"]);
    twins(Race, 1, 2, "st.global.u32 [#], 1;", ["%buf", "%mine"]);
}

#[test]
fn a_barrier_does_not_order_blocks() {
    let body = "ld.global.u32 %r0, [#]; bar.sync 0; st.global.u32 [%mine], %r0;";
    twins(Race, 3, 1, body, ["%buf", "%mine"]);
    twins(Race, 1, 64, "ld.global.u32 %r0, [%buf]; # st.global.u32 [%mine], %r0;", BARRIER);
}

#[test]
fn races_are_exact_to_the_byte() {
    let body = "setp.eq.u32 %p0, %t, 0; @%p0 ld.global.u32 %r0, [%buf]; @%p0 ld.global.u8 %r0, [%buf+5];
        @!%p0 st.global.u8 [%buf+#], 1;";
    twins(Race, 1, 2, body, ["3", "4"]);
    twins(Race, 1, 2, body, ["5", "6"]);
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let body = "red.global.add.u32 [%buf], 1; #";
    twins(Race, 2, 1, body, ["ld.global.u32 %r0, [%buf];", "ld.volatile.global.u32 %r0, [%buf];"]);
    twins(Race, 1, 2, body, ["st.global.u32 [%mine], 0;", "st.relaxed.gpu.global.u32 [%mine], 0;"]);
    twins(Race, 2, 1, "ld.acquire.gpu.u32 %r0, [%buf]; st.# [%mine], 0;", ["u32", "volatile.u32"]);
}

#[test]
fn the_load_that_starts_a_compare_and_swap_loop_does_not_race() {
    let body = "ld.global.u32 %r0, [%buf];
        retry: add.u32 %r1, %r0, 2; atom.global.cas.b32 %r2, [%buf], %r0, %r1;
        setp.ne.u32 %p0, %r2, %r0; mov.b32 %r0, %r2; @%p0 bra retry;";
    assert_eq!(Machine::default().run(body, 3, 50).unwrap()[0], 300);
}

#[test]
fn an_asynchronous_copy_lands_at_its_wait() {
    let body = "cp.async.ca.shared.global [%slot], [%mine], 4; cp.async.commit_group;
        cp.async.ca.shared.global [%slot+256], [%mine], 4; cp.async.commit_group; #";
    let [early, late] = ["", "+256"].map(|at| format!("cp.async.wait_group 1; ld.shared.u32 %r0, [%slot{at}];"));
    twins(Uninitialised, 2, 64, body, [&late, &early]);
    let body = body.replace('#', "bar.sync 0; cp.async.wait_group 0; # ld.shared.u32 %r0, [tile+4];");
    twins(Race, 1, 32, &body, BARRIER);
}

#[test]
fn no_order_lets_a_non_coherent_load_share_memory_with_a_write() {
    let load = "ld.global#.u32 %r0, [%mine];";
    for write in ["st.global.u32 [%mine], 1;", "st.global.u8 [%mine+3], 1;", "red.global.add.u32 [%mine], 1;"] {
        for body in [format!("{write} bar.sync 0; {load}"), format!("{load} bar.sync 0; {write}")] {
            twins(NonCoherent, 2, 64, &body, [".nc", ""]);
        }
    }
    twins(NonCoherent, 1, 1, "ld.global.nc.u16 %h0, [%buf]; st.global.u8 [%buf+#], 1;", ["1", "2"]);
}

#[test]
fn a_non_coherent_load_may_read_what_another_launch_writes() {
    let (mut machine, write) = (Machine::default(), "st.global.u32 [%buf], 7;");
    let buffer = machine.counting(2);
    let copy = "ld.global.nc.u32 %r0, [%buf]; st.global.u32 [%buf+4], %r0;";
    let results = [write, copy, write].map(|body| machine.run_on(body, offload_sim::Shape::linear(1, 1), buffer, 2));
    assert_eq!(results, [[7, 1], [7, 7], [7, 7]].map(|words| Ok(words.to_vec())));
}

#[test]
fn launches_do_not_race_with_each_other() {
    let mut machine = Machine::default();
    let buffer = machine.counting(1);
    for thread in [0, 1] {
        let body = format!("setp.eq.u32 %p0, %t, {thread}; @%p0 st.global.u32 [%buf], %t;");
        assert_eq!(machine.run_on(&body, offload_sim::Shape::linear(1, 2), buffer, 1), Ok(vec![thread]));
    }
}

#[test]
fn the_check_can_be_turned_off() {
    let mut machine = Machine::new(Config { check_races: false, ..Config::default() });
    assert_eq!(machine.run("st.global.u32 [%buf], 7;", 2, 1), Ok(vec![7, 1]));
}
