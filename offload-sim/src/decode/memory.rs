//! Loads, stores, atomics and asynchronous copies.

use super::convert::offset_by;
use super::float::Style;
use super::integer::min_or_max;
use super::symbols::{Symbol, Symbols};
use super::{Decoded, Decoder};
use crate::program::{Access, AsyncCopy, Atomic, Op, Update, Window};
use crate::ptx::{Class, Operand, Space, Type};
use crate::stats::InstructionKind as Kind;

const WIDEST_ACCESS: usize = 16;

fn window(d: &mut Decoder) -> Window {
    match d.modifier(Space::parse) {
        None => Window::Generic,
        Some(Space::Global) => Window::Global,
        Some(Space::Const) => Window::Const,
        Some(Space::Shared) => Window::Shared,
        Some(Space::Local) => Window::Local,
        Some(Space::Param) if d.symbols.locals.is_kernel => Window::KernelParameters,
        Some(Space::Param) => Window::CallParameters,
    }
}

/// Consumes the memory order and its scope, and says whether there was one.
fn ordering(d: &mut Decoder) -> bool {
    d.one_of(&["cta", "cluster", "gpu", "sys"]);
    d.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel", "sc"]).is_some()
}

fn skip_cache_hints(d: &mut Decoder) {
    d.one_of(&["weak"]);
    d.one_of(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
    while d.modifier(|text| (text.starts_with("L1::") || text.starts_with("L2::")).then_some(())).is_some() {}
}

fn access(d: &mut Decoder, mut window: Window, element: Type, count: usize, strong: bool) -> Decoded<Access> {
    let size = element.bytes() * count;
    if !size.is_power_of_two() || size > WIDEST_ACCESS {
        return Err(format!("cannot move {size} bytes at once"));
    }
    // In a kernel, `.param` also covers the arguments of the calls that it makes.
    if let (Window::KernelParameters, Some(Operand::Address(inner))) = (window, d.peek())
        && let Operand::Name(name, _) = **inner
        && let Symbol::InFrame(_) = d.symbols.lookup(name)?
    {
        window = Window::CallParameters;
    }
    Ok(Access { window, address: d.address()?, element, size, strong, non_coherent: false })
}

pub fn load_or_store(d: &mut Decoder) -> Decoded<(Op, Kind)> {
    let (window, strong, element) = (window(d), ordering(d), d.ty()?);
    let count = d.choice(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let is_store = d.name == "st";
    skip_cache_hints(d);
    let data = |d: &mut Decoder| {
        let members = d.members()?;
        if members.len() != count {
            return Err(format!("expected {count} values"));
        }
        members.iter().map(|member| if is_store { d.source_in(member) } else { d.destination_in(member) }).collect()
    };
    let op = if is_store {
        Op::Store(writable(access(d, window, element, count, strong)?)?, data(d)?)
    } else {
        let non_coherent = d.flag("nc");
        if non_coherent && (strong || window != Window::Global) {
            return Err("`.nc` is for weak loads from `.global`".into());
        }
        let data = data(d)?;
        Op::Load(Access { non_coherent, ..access(d, window, element, count, strong)? }, data)
    };
    let kind = match (window, is_store) {
        (Window::Global, false) => Kind::GlobalLoad,
        (Window::Global, true) => Kind::GlobalStore,
        (Window::Shared, false) => Kind::SharedLoad,
        (Window::Shared, true) => Kind::SharedStore,
        (Window::Local, _) => Kind::Local,
        (Window::Generic | Window::Const, _) => Kind::OtherMemory,
        (Window::KernelParameters | Window::CallParameters, _) => Kind::Move,
    };
    Ok((op, kind))
}

fn writable(access: Access) -> Decoded<Access> {
    match access.window {
        Window::Const | Window::KernelParameters => Err("this space is read-only".into()),
        _ => Ok(access),
    }
}

pub fn address_space(d: &mut Decoder) -> Decoded {
    let window = window(d);
    if d.name == "isspacep" {
        return d.map(move |[address]| (Window::Generic.resolve(address).0 == window).into());
    }
    d.required(&["u64"])?;
    let shift = if d.flag("to") { window.origin().wrapping_neg() } else { window.origin() };
    let (output, input) = (d.destination()?, d.operand()?);
    let sum = d.sum_in(input)?;
    Ok(offset_by(output, sum.base, sum.offset.wrapping_add(shift)))
}

/// The operations that atomics and warp reductions share.
pub fn combiner(d: &mut Decoder, ty: Type) -> Decoded<Update> {
    Ok(match d.required(&["add", "min", "max", "and", "or", "xor"])? {
        "add" if ty == Type::F32 => {
            Box::new(|old, [b, _], is_global| if is_global { Style::FLUSHING } else { Style::PLAIN }.add::<f32>(old, b))
        }
        "add" if ty.class == Class::Float => Box::new(|old, [b, _], _| Style::PLAIN.add::<f64>(old, b)),
        _ if ty.class == Class::Float => return Err("has no float form".into()),
        "add" => Box::new(|old, [b, _], _| old.wrapping_add(b)),
        "and" => Box::new(|old, [b, _], _| old & b),
        "or" => Box::new(|old, [b, _], _| old | b),
        "xor" => Box::new(|old, [b, _], _| old ^ b),
        name => {
            let is_max = name == "max";
            Box::new(move |old, [b, _], _| min_or_max(ty, is_max, old, b))
        }
    })
}

pub fn atomic(d: &mut Decoder) -> Decoded {
    let (window, ty) = (window(d), d.ty()?);
    ordering(d);
    let operation = d.one_of(&["cas", "exch", "inc", "dec"]);
    let update: Update = match operation {
        Some("cas") => Box::new(move |old, [b, c], _| if old == ty.truncate(b) { c } else { old }),
        Some("exch") => Box::new(|_, [b, _], _| b),
        Some("inc") => Box::new(move |old, [b, _], _| if old >= ty.truncate(b) { 0 } else { old + 1 }),
        Some(_) => Box::new(move |old, [b, _], _| if old == 0 || old > ty.truncate(b) { b } else { old - 1 }),
        None => combiner(d, ty)?,
    };
    let old = if d.name == "atom" { d.destination()? } else { Symbols::SINK };
    let access = writable(access(d, window, ty, 1, true)?)?;
    let is_compare_and_swap = operation == Some("cas");
    let operands = if is_compare_and_swap { d.sources()? } else { [d.source()?; 2] };
    Ok(Op::Atomic(access, Atomic { old, operands, update, is_compare_and_swap }))
}

pub fn fence(d: &mut Decoder) -> Decoded {
    ordering(d);
    d.flag("gl");
    Ok(Op::Hint)
}

pub fn async_copy(d: &mut Decoder) -> Decoded<(Op, Kind)> {
    d.required(&["async"])?;
    d.require_target(80)?;
    let whole_sectors = match d.required(&["commit_group", "wait_group", "wait_all", "ca", "cg"])? {
        "commit_group" => return Ok((Op::CommitCopies, Kind::Barrier)),
        "wait_group" => return Ok((Op::WaitForCopies { pending: Some(d.immediate()?) }, Kind::Barrier)),
        "wait_all" => return Ok((Op::WaitForCopies { pending: None }, Kind::Barrier)),
        caching => caching == "cg",
    };
    if (window(d), window(d)) != (Window::Shared, Window::Global) {
        return Err("copies from `.global` to `.shared`".into());
    }
    skip_cache_hints(d);
    let (to, from, size) = (d.address()?, d.address()?, d.immediate()?);
    if !matches!((size, whole_sectors), (4 | 8, false) | (16, _)) {
        return Err(format!("cannot copy {size} bytes"));
    }
    let source_bytes = if d.peek().is_some() { d.source()? } else { d.symbols.constant(size) };
    let access = |window, address| Access {
        window,
        address,
        element: Type::U32,
        size: size as usize,
        strong: false,
        non_coherent: false,
    };
    let copy = AsyncCopy { to: access(Window::Shared, to), from: access(Window::Global, from), source_bytes };
    Ok((Op::AsyncCopy(copy), Kind::AsyncCopy))
}
