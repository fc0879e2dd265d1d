//! Each fault other than a race, and a twin that passes.

use offload_sim::FaultKind::{self, *};
use offload_sim::{Config, Device, Error, Shape, Stream};

use crate::machine::{DEVICE, Machine, STREAM, module, twins};

const LOAD: &str = "ld.global.u32 %r0, [%mine];";

fn fault_on(machine: &mut Machine, body: &str, shape: Shape, buffer: u64) -> Option<FaultKind> {
    machine.run_on(body, shape, buffer, 0).err().map(|fault| fault.kind)
}

#[test]
fn out_of_bounds_in_each_space() {
    twins(OutOfBounds, 2, 33, "st.global.u32 [%mine+#], 1;", ["4", "0"]);
    twins(OutOfBounds, 2, 33, "ld.global.u8 %r0, [%mine+#];", ["-1", "3"]);
    twins(OutOfBounds, 1, 1, "ld.global.# %d0, [%buf];", ["u64", "u32"]);
    twins(OutOfBounds, 1, 1, "mov.u64 %d0, 0; ld.u32 %r0, [#];", ["%d0", "%buf"]);
    twins(OutOfBounds, 1, 2, ".shared .b32 after[8]; st.shared.u32 [%slot+#], 1;", ["4092", "4088"]);
    twins(OutOfBounds, 1, 2, ".local .b32 depot[4]; st.local.u32 [depot+#], 1;", ["16", "12"]);
    twins(OutOfBounds, 1, 2, ".const .b32 c[2]; --- ld.const.u32 %r0, [c+#];", ["8", "4"]);
    twins(OutOfBounds, 1, 2, "ld.param.u32 %r0, [buffer+#];", ["8", "4"]);
    twins(OutOfBounds, 1, 2, "mov.u32 %r0, #; list: .branchtargets end; brx.idx %r0, list; end:", ["1", "0"]);
}

#[test]
fn dynamic_shared_memory_has_the_size_of_the_launch() {
    let body = ".extern .shared .align 4 .b8 extra[]; --- st.shared.u32 [extra+8], 1;";
    for (dynamic_shared_bytes, expected) in [(8, Some(OutOfBounds)), (12, None)] {
        let shape = Shape { dynamic_shared_bytes, ..Shape::linear(2, 1) };
        assert_eq!(fault_on(&mut Machine::default(), body, shape, 0), expected);
    }
}

#[test]
fn misaligned() {
    twins(Misaligned, 1, 8, "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%buf+#];", ["8", "16"]);
    twins(Misaligned, 1, 1, "st.shared.u32 [tile+#], 1;", ["2", "4"]);
    twins(
        Misaligned,
        1,
        8,
        "shl.b32 %r0, %t, 4; mov.u32 %r1, tile; add.u32 %r0, %r0, %r1;
        cp.async.cg.shared.global [%r0], [%buf+#], 16, 4;",
        ["4", "16"],
    );
}

#[test]
fn uninitialised_shared_and_local_memory() {
    twins(Uninitialised, 1, 2, "st.shared.# [%slot], 1; ld.shared.u32 %r0, [%slot];", ["u16", "u32"]);
    twins(Uninitialised, 1, 2, ".local .b32 x[2]; st.local.u32 [x], 1; ld.local.u32 %r0, [x+#];", ["4", "0"]);
    // A local load may have gaps, and they are no zeros.
    let gaps = ".local .b32 x; st.local.u16 [x], 1; ld.local.u32 %r0, [x]; setp.ne.u32 %p0, %r0, #; @%p0 trap;";
    twins(Trap, 1, 2, gaps, ["1", "0xcdcd0001"]);
    // Whichever block runs first writes the word, and the other must not inherit it.
    let inherits = |space: &str| {
        format!(
            ".global .u32 next; --- .{space} .b32 x; atom.global.add.u32 %r1, [next], 1; setp.le.u32 %p0, %r1, #;
            @%p0 st.{space}.u32 [x], 1; ld.{space}.u32 %r0, [x];"
        )
    };
    twins(Uninitialised, 2, 1, &inherits("shared"), ["0", "1"]);
    twins(Uninitialised, 2, 1, &inherits("local"), ["0", "1"]);
}

#[test]
fn uninitialised_global_memory_can_be_copied_but_not_loaded() {
    for (threads, expected) in [(2, Some(Uninitialised)), (1, None)] {
        let mut machine = Machine::default();
        let [first, second] = [(); 2].map(|()| machine.driver.allocate(DEVICE, 8).unwrap());
        machine.driver.fill(STREAM, first, &[1], 6).unwrap();
        machine.driver.copy(STREAM, second, first, 8).unwrap();
        assert_eq!(machine.read(STREAM, second, 2), Ok(vec![0x0101_0101, 0xcdcd_0101]));
        assert_eq!(fault_on(&mut machine, LOAD, Shape::linear(1, threads), second), expected);
    }
}

#[test]
fn a_free_takes_effect_in_stream_order() {
    let mut machine = Machine::default();
    let buffer = machine.counting(1);
    machine.launch(STREAM, LOAD, Shape::linear(1, 1), buffer).unwrap();
    machine.driver.free_async(STREAM, buffer).unwrap();
    assert_eq!(machine.driver.free_async(STREAM, buffer), Err(Error::InvalidValue));
    assert_eq!(machine.driver.synchronize(DEVICE), Ok(()));
    assert_eq!(fault_on(&mut machine, LOAD, Shape::linear(1, 1), buffer), Some(Freed));
}

#[test]
fn memory_of_another_device_can_be_copied_but_not_loaded() {
    let mut machine = Machine::new(Config { devices: 2, ..Config::default() });
    let (near, other) = (machine.counting(2), Device(1));
    machine.driver.retain_context(other).unwrap();
    let far = machine.driver.allocate(other, 8).unwrap();
    machine.driver.copy(Stream::Default(other), far, near, 8).unwrap();
    assert_eq!(fault_on(&mut machine, LOAD, Shape::linear(1, 1), far), Some(OutOfBounds));
    assert_eq!(machine.read(Stream::Default(other), far, 2), Ok(vec![0, 1]));
}

#[test]
fn divergent_barriers() {
    twins(DivergentBarrier, 2, 64, "setp.ge.u32 %p0, %t, #; @%p0 ret; bar.sync 0;", ["63", "64"]);
    twins(DivergentBarrier, 2, 64, "setp.ge.u32 %p0, %t, #; @%p0 exit; bar.sync 0;", ["32", "0"]);
    let apart = "setp.lt.u32 %p0, %t, 32; @%p0 #.sync 0; @!%p0 #.sync 0;";
    twins(DivergentBarrier, 1, 64, apart, ["bar", "barrier"]);
    twins(DivergentBarrier, 1, 64, "shr.u32 %r0, %t, #; barrier.sync %r0;", ["5", "6"]);
}

#[test]
fn divergent_shuffles() {
    let half = "setp.ge.u32 %p0, %t, 16; @%p0 ret; shfl.sync.bfly.b32 %r0, %t, #;";
    twins(DivergentWarp, 1, 32, half, ["1, 31, -1", "1, 31, 0xffff"]);
    twins(DivergentWarp, 1, 32, half, ["16, 31, 0xffff", "8, 31, 0xffff"]);
    twins(DivergentWarp, 1, 2, "bar.warp.sync #;", ["1", "3"]);
}

#[test]
fn traps_endless_loops_and_endless_recursion() {
    twins(Trap, 2, 40, "setp.eq.u32 %p0, %i, #; @%p0 trap;", ["79", "80"]);
    twins(
        Timeout,
        1,
        1,
        "mov.u32 %r0, 0; top: add.u32 %r0, %r0, 2; setp.ne.u32 %p0, %r0, #; @%p0 bra top;",
        ["9", "10"],
    );
    twins(StackOverflow, 1, 1, ".func f() { # ret; } --- call f;", ["call f;", ""]);
}

#[test]
fn a_fault_says_where_it_happened_and_sticks() {
    let body = "setp.eq.u32 %p0, %i, 45;\n@%p0 st.shared.u32 [tile+4096], 1;";
    let line = 1 + module(body).lines().position(|line| line.contains("tile+4096")).unwrap();
    let mut machine = Machine::default();
    let message = machine.run(body, 2, 40).unwrap_err().to_string();
    let place = format!("kernel k, PTX line {line}, block [1, 0, 0], thread [5, 0, 0]: out of bounds: ");
    assert!(message.starts_with(&place) && message.ends_with("is at offset 4096 of 4096 bytes"), "{message}");
    assert_eq!(machine.driver.allocate(DEVICE, 4), Err(Error::IllegalAddress));
}
