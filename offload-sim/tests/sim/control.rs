//! Branches, calls, variables, and the instructions that threads execute together.

use offload_sim::{Config, Shape};

use crate::machine::{HEADER, Machine, STREAM, bytes_of, check};

#[test]
fn lanes_leave_a_loop_at_different_times() {
    let body = "mov.u32 %r0, 0; mov.u32 %r1, %i;
        top: .pragma \"nounroll\"; setp.eq.u32 %p0, %r1, 0; @%p0 bra done;
        add.u32 %r0, %r0, %r1; sub.u32 %r1, %r1, 1; bra.uni top; done:";
    check(body, 3, 50, |i| i * (i + 1) / 2);
}

#[test]
fn a_warp_comes_together_after_a_block_placed_out_of_line() {
    let body = "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra aside;
        join: activemask.b32 %r0; bra end; aside: add.u32 %r1, %r1, 1; bra join; end:";
    check(body, 1, 32, |_| u32::MAX);
}

#[test]
fn an_indexed_branch_sends_each_lane_its_own_way() {
    let body = "rem.u32 %r1, %t, 3; table: .branchtargets a, b, c; brx.idx %r1, table;
        a: mov.u32 %r0, 10; bra end; b: mov.u32 %r0, 11; bra end; c: mov.u32 %r0, 12; end:";
    check(body, 1, 40, |i| 10 + i % 3);
}

#[test]
fn recursion_keeps_the_registers_and_frame_of_each_call() {
    let call = |argument, result| {
        format!(
            "{{ .param .b32 a; .param .b32 r; st.param.b32 [a], {argument}; call (r), fib, (a);
                ld.param.b32 {result}, [r]; }}"
        )
    };
    let body = format!(
        ".func (.param .b32 out) fib(.param .b32 n) {{
            .reg .b32 %r<4>; .reg .pred %p; .local .b32 kept;
            ld.param.b32 %r0, [n]; setp.lt.u32 %p, %r0, 2; @%p bra base;
            sub.u32 %r1, %r0, 1; {} st.local.b32 [kept], %r2;
            sub.u32 %r1, %r0, 2; {} ld.local.b32 %r2, [kept]; add.u32 %r0, %r2, %r3;
            base: st.param.b32 [out], %r0; ret;
        }} --- rem.u32 %r1, %t, 8; {}",
        call("%r1", "%r2"),
        call("%r1", "%r3"),
        call("%r1", "%r0"),
    );
    check(&body, 2, 40, |i| [0, 1, 1, 2, 3, 5, 8, 13][i as usize % 8]);
}

#[test]
fn variables_hold_their_initialisers_and_then_zero() {
    let body = ".const .align 4 .b8 table[12] = {7, 0, 0, 0, 9};
        .global .u32 target[2] = {0, 100}; .global .u64 pointer = generic(target)+4; ---
        mov.u64 %d0, table; mad.wide.u32 %d0, %t, 4, %d0; ld.const.u32 %r0, [%d0];
        ld.global.u64 %d1, [pointer]; ld.u32 %r1, [%d1]; add.u32 %r0, %r0, %r1;";
    check(body, 1, 3, |i| [107, 109, 100][i as usize]);
}

#[test]
fn a_struct_parameter_is_aligned_and_can_be_indexed() {
    let text = ".entry k(.param .u8 tag, .param .align 8 .b8 s[16]) { .reg .b32 %r<3>; .reg .b64 %d<3>;
        mov.u32 %r0, %tid.x; mov.b64 %d0, s; mad.wide.u32 %d0, %r0, 4, %d0; ld.param.u32 %r1, [%d0+8];
        ld.param.u8 %r2, [tag]; add.u32 %r1, %r1, %r2;
        ld.param.u64 %d1, [s]; mad.wide.u32 %d1, %r0, 4, %d1; st.global.u32 [%d1], %r1; }";
    let mut machine = Machine::default();
    let (kernel, buffer) = (machine.load(&format!("{HEADER}{text}")).unwrap(), machine.counting(2));
    assert_eq!(machine.driver.parameters(kernel).unwrap(), [0..1, 8..24]);
    let parameters = bytes_of([5, 0, buffer as u32, (buffer >> 32) as u32, 20, 30]);
    machine.driver.launch(STREAM, kernel, Shape::linear(1, 2), parameters).unwrap();
    assert_eq!(machine.read(STREAM, buffer, 2), Ok(vec![25, 35]));
}

#[test]
fn every_thread_of_a_three_dimensional_launch_runs_once() {
    let digit = |index: &str, extent: &str| {
        format!("mov.u32 %r1, {index}; mov.u32 %r2, {extent}; mad.lo.u32 %r0, %r0, %r2, %r1;")
    };
    let digits = ["x", "y", "z"].map(|axis| {
        digit(&format!("%ctaid.{axis}"), &format!("%nctaid.{axis}"))
            + &digit(&format!("%tid.{axis}"), &format!("%ntid.{axis}"))
    });
    let body =
        format!("mov.u32 %r0, 0; {} mad.wide.u32 %d0, %r0, 4, %buf; red.global.add.u32 [%d0], 1;", digits.concat());
    let mut machine = Machine::default();
    let (shape, words) = (Shape { grid: [2, 3, 4], block: [5, 3, 3], dynamic_shared_bytes: 0 }, 24 * 45);
    let buffer = machine.counting(words);
    assert_eq!(machine.run_on(&body, shape, buffer, words), Ok((1..=words).collect()));
}

#[test]
fn shuffles_stay_within_their_segments() {
    check("shfl.sync.down.b32 %r0, %i, 4, 31, -1;", 1, 64, |i| if i % 32 < 28 { i + 4 } else { i });
    check("shfl.sync.up.b32 %r0, %i, 1, 0x1800, -1;", 1, 32, |i| if i % 8 > 0 { i - 1 } else { i });
    check("shfl.sync.bfly.b32 %i, %i, 5, 31, -1; mov.b32 %r0, %i;", 1, 32, |i| i ^ 5);
    check("shfl.sync.idx.b32 %r0, %i, 3, 0x101f, -1;", 1, 32, |i| i / 16 * 16 + 3);
    check("shfl.sync.down.b32 %r1|%p0, %i, 1, 31, -1; selp.u32 %r0, 1, 0, %p0;", 1, 32, |i| (i < 31).into());
}

#[test]
fn votes_and_reductions_cover_their_members() {
    let few = "setp.lt.u32 %p0, %t, 3;";
    let flag = "selp.u32 %r0, 1, 0, %p1;";
    check(&format!("{few} vote.sync.ballot.b32 %r0, !%p0, -1;"), 1, 40, |i| if i < 32 { !7 } else { 0xff });
    check(&format!("{few} vote.sync.any.pred %p1, %p0, -1; {flag}"), 1, 64, |i| (i < 32).into());
    check(&format!("{few} vote.sync.all.pred %p1, !%p0, -1; {flag}"), 1, 64, |i| (i >= 32).into());
    check(&format!("{few} vote.sync.uni.pred %p1, %p0, -1; {flag}"), 1, 64, |i| (i >= 32).into());
    check(&format!("{few} bar.red.popc.u32 %r0, 0, !%p0;"), 2, 70, |_| 67);
    check(&format!("{few} barrier.red.or.pred %p1, 0, %p0; {flag}"), 1, 70, |_| 1);
    check(&format!("{few} selp.b32 %r1, 7, -8, %p0; redux.sync.max.u32 %r0, %t, %r1;"), 1, 32, |i| {
        if i < 3 { 2 } else { 31 }
    });
    check("mov.u32 %r0, %lanemask_lt;", 1, 64, |i| (1 << (i % 32)) - 1);
}

#[test]
fn a_spinning_thread_lets_the_others_run() {
    let body = "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u32 [tile], 0; bar.sync 0;
        wait: ld.volatile.shared.u32 %r0, [tile]; setp.ne.u32 %p0, %r0, %t; @%p0 bra wait;
        red.shared.add.u32 [tile], 1;";
    check(body, 1, 40, |i| i);
}

#[test]
fn a_short_asynchronous_copy_fills_with_zero() {
    let body = "rem.u32 %r1, %t, 5; st.global.u32 [%mine], -1;
        cp.async.ca.shared.global [%slot], [%mine], 4, %r1; cp.async.wait_all; ld.shared.u32 %r0, [%slot];";
    check(body, 2, 40, |i| [0, 0xff, 0xffff, 0xff_ffff, u32::MAX][i as usize % 5]);
}

#[test]
fn the_seed_decides_the_order_of_threads_and_blocks() {
    let tickets = |seed, blocks, threads| {
        let body = ".global .u32 next; --- atom.global.add.u32 %r0, [next], 1; st.global.u32 [%mine], %r0;";
        Machine::new(Config { seed, ..Config::default() }).run(body, blocks, threads).unwrap()
    };
    for (blocks, threads) in [(50, 1), (1, 256), (1, 32)] {
        assert_eq!(tickets(1, blocks, threads), tickets(1, blocks, threads));
        assert_ne!(tickets(1, blocks, threads), tickets(2, blocks, threads));
    }
}
