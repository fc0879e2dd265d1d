//! Turns a kernel's syntax tree into a [`Program`]. Whatever is not understood is refused here, before any launch.

mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod linker;
mod memory;
mod operands;
mod rounding;
mod symbols;

pub use linker::link;
pub use symbols::Globals;

use operands::Decoder;

use crate::program::Op;
use crate::stats::InstructionKind;

/// A failure says what is wrong; the linker adds the instruction and its line.
type Decoded<T = Op> = Result<T, String>;

fn instruction(d: &mut Decoder) -> Decoded<(Op, InstructionKind)> {
    use InstructionKind as Kind;
    let (decode, kind): (fn(&mut Decoder) -> Decoded, _) = match d.name {
        "ld" | "ldu" | "st" => return memory::load_or_store(d),
        "fma" | "mad" if d.is_float() => (float::arithmetic, Kind::Fma),
        "add" | "sub" | "mul" | "div" | "min" | "max" | "abs" | "neg" if d.is_float() => {
            (float::arithmetic, Kind::Float)
        }
        "sqrt" | "rcp" | "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" | "copysign" => {
            (float::arithmetic, Kind::Float)
        }
        "add" | "sub" | "addc" | "subc" | "mul" | "mad" | "madc" | "mul24" | "mad24" | "div" | "rem" | "min"
        | "max" | "abs" | "neg" | "sad" => (integer::arithmetic, Kind::Integer),
        "dp4a" => (integer::dot, Kind::Integer),
        "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "bfe" | "bfi" | "prmt" | "clz" | "popc"
        | "brev" | "bfind" | "lop3" | "bmsk" | "szext" => (bits::operation, Kind::Integer),
        "setp" | "set" => (compare::comparison, Kind::Compare),
        "selp" => (compare::select, Kind::Compare),
        "testp" => (compare::classify, Kind::Compare),
        "cvt" => (convert::convert, Kind::Convert),
        "mov" => (convert::move_, Kind::Move),
        "cvta" | "isspacep" => (memory::address_space, Kind::Move),
        "atom" | "red" => (memory::atomic, Kind::Atomic),
        "cp" => return memory::async_copy(d),
        "membar" | "fence" => (memory::fence, Kind::Barrier),
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" => (control::transfer, Kind::Branch),
        "bar" | "barrier" => (control::barrier, Kind::Barrier),
        "shfl" | "vote" | "redux" | "activemask" => (control::collective, Kind::Warp),
        _ => return Err("unknown instruction".into()),
    };
    Ok((decode(d)?, kind))
}
