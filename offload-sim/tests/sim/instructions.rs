//! The meaning of each instruction, from the table in `tests/data/instructions.txt`.

use offload_sim::Shape;

use crate::machine::Machine;

/// A whole warp and a lone lane, which take different paths through the interpreter.
const THREADS: u32 = 33;

/// The register that a case's `name = value` names, widened into `%d8`.
fn widen(register: &str) -> String {
    match &register[..2] {
        "%p" => format!("selp.u64 %d8, 1, 0, {register};"),
        "%h" => format!("cvt.u64.u16 %d8, {register};"),
        "%r" => format!("cvt.u64.u32 %d8, {register};"),
        _ => format!("mov.b64 %d8, {register};"),
    }
}

#[test]
fn each_case_in_the_table_gives_its_value() {
    let cases =
        include_str!("../data/instructions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut wrong = Vec::new();
    for case in cases {
        let (code, expectation) = case.split_once(" => ").unwrap();
        let (register, expected) = expectation.split_once(" = ").unwrap();
        let expected = u64::from_str_radix(expected, 16).unwrap();
        let body = format!("{code}; {} mad.wide.u32 %mine, %t, 8, %buf; st.global.u64 [%mine], %d8;", widen(register));
        let mut machine = Machine::default();
        let buffer = machine.counting(2 * THREADS);
        let words = machine.run_on(&body, Shape::linear(1, THREADS), buffer, 2 * THREADS).unwrap();
        let mut values = words.chunks(2).map(|halves| u64::from(halves[1]) << 32 | u64::from(halves[0]));
        wrong.extend(values.find(|&value| value != expected).map(|value| format!("{case}, but got {value:x}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
