//! A tiled matrix product: a whole kernel as a test.

use offload_sim::{Config, FaultKind, InstructionKind, Shape};

use crate::machine::{DEVICE, Machine, STREAM, bytes_of};

const TILE: u32 = 16;

/// Squares the `n` by `n` matrix at the start of the buffer into the space after it.
fn kernel(n: u32, second_barrier: &str) -> String {
    let (row_bytes, tile_rows_bytes, matrix_bytes) = (4 * n, 4 * n * TILE, 4 * n * n);
    let products = (0..TILE).map(|k| {
        format!(
            "ld.shared.f32 %r6, [%d5+{}]; ld.shared.f32 %r7, [%d6+{}];
            mul.rn.f32 %r6, %r6, %r7; add.rn.f32 %r0, %r0, %r6;",
            4 * k,
            1024 + 64 * k
        )
    });
    format!(
        "mov.u32 %r1, %tid.y; mov.u32 %r2, %ctaid.y; mad.lo.u32 %r2, %r2, {TILE}, %r1;
        mad.wide.u32 %d0, %r2, {row_bytes}, %buf; mad.wide.u32 %d1, %t, 4, %d0; mad.wide.u32 %d0, %i, 4, %d0;
        mad.wide.u32 %d2, %r1, {row_bytes}, %mine; mad.wide.u32 %d3, %r1, 64, %slot;
        mov.u64 %d5, tile; mad.wide.u32 %d5, %r1, 64, %d5; mov.u64 %d6, %slot; mov.f32 %r0, 0.0; mov.u32 %r3, 0;
        next: ld.global.f32 %r4, [%d1]; st.shared.f32 [%d3], %r4;
        ld.global.f32 %r5, [%d2]; st.shared.f32 [%d3+1024], %r5;
        bar.sync 0; {} {second_barrier}
        add.u64 %d1, %d1, 64; add.u64 %d2, %d2, {tile_rows_bytes}; add.u32 %r3, %r3, {TILE};
        setp.lt.u32 %p0, %r3, {n}; @%p0 bra next;
        st.global.f32 [%d0+{matrix_bytes}], %r0;",
        products.collect::<String>()
    )
}

/// Checks one row of each tile of the result.
fn square(machine: &mut Machine, n: u32, second_barrier: &str) -> Result<(), FaultKind> {
    let element = |row: u32, column: u32| ((row * 7 + column * 3) % 11) as f32 / 3.0;
    let buffer = machine.driver.allocate(DEVICE, 8 * (n * n) as usize).unwrap();
    machine.driver.upload(STREAM, buffer, &bytes_of((0..n * n).map(|at| element(at / n, at % n).to_bits()))).unwrap();
    let shape = Shape { grid: [n / TILE, n / TILE, 1], block: [TILE, TILE, 1], dynamic_shared_bytes: 0 };
    let words = machine.run_on(&kernel(n, second_barrier), shape, buffer, 2 * n * n).map_err(|fault| fault.kind)?;
    for (row, column) in (0..n).step_by(TILE as usize - 1).flat_map(|row| (0..n).map(move |column| (row, column))) {
        let expected: f32 = (0..n).map(|k| element(row, k) * element(k, column)).sum();
        assert_eq!(f32::from_bits(words[(n * n + row * n + column) as usize]), expected, "at {row}, {column}");
    }
    Ok(())
}

#[test]
fn a_tiled_product_is_right_and_wastes_no_traffic() {
    let mut machine = Machine::new(Config { count: true, ..Config::default() });
    assert_eq!(square(&mut machine, 48, "bar.sync 0;"), Ok(()));
    let counts = machine.driver.last_launch().unwrap();
    assert_eq!(counts.instructions(InstructionKind::Float), 2 * 48 * 48 * 48);
    assert_eq!((32 * counts.global_loads.sectors, counts.shared.bank_conflicts), (counts.global_loads.bytes_used, 0));
}

#[test]
fn a_tiled_product_needs_its_second_barrier() {
    assert_eq!(square(&mut Machine::default(), 32, ""), Err(FaultKind::Race));
}
