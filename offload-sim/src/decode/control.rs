//! Branches, calls, barriers and the instructions that a warp executes together.

use std::ops::Range;

use super::memory::combiner;
use super::symbols::Symbol;
use super::{Decoded, Decoder};
use crate::program::{Barrier, Call, Collective, Control, Op, Shuffle, ShuffleMode, Tally, TallyRule};
use crate::ptx::Variable;

pub fn transfer(d: &mut Decoder) -> Decoded {
    d.flag("uni");
    Ok(Op::Control(match d.name {
        "bra" => Control::Branch(d.name_operand().and_then(|name| d.label(name))?),
        "brx" => {
            d.required(&["idx"])?;
            let (index, table) = (d.source()?, d.operand()?);
            let Symbol::BranchTargets(labels) = d.symbol_in(table)? else {
                return Err("expected a list of branch targets".into());
            };
            Control::Switch { index, targets: labels.iter().map(|name| d.label(name)).collect::<Decoded<_>>()? }
        }
        "call" => Control::Call(call(d)?),
        "ret" => Control::Return,
        "exit" => Control::Exit,
        _ => Control::Trap,
    }))
}

fn call(d: &mut Decoder) -> Decoded<Call> {
    let (results, name, arguments) = (d.frame_slots()?, d.name_operand()?, d.frame_slots()?);
    let routine = d.symbols.routine(name)?;
    let callee = &d.symbols.module.functions[d.symbols.functions[routine]];
    let fits = |slots: &[Range<usize>], declared: &[Variable]| {
        slots.iter().map(|slot| Some(slot.len())).eq(declared.iter().map(|variable| variable.size))
    };
    if !fits(&arguments, &callee.parameters) || !fits(&results, &callee.results) {
        return Err(format!("does not match the signature of `{name}`"));
    }
    Ok(Call { routine, arguments, results, caller_frame: d.symbols.frame() })
}

pub fn barrier(d: &mut Decoder) -> Decoded {
    if d.flag("warp") {
        d.required(&["sync"])?;
        return Ok(Op::Control(Control::Collective { members: d.source()?, op: Collective::Sync }));
    }
    d.flag("cta");
    let aligned = d.name == "bar" || d.flag("aligned");
    let (id, tally) = if d.required(&["sync", "red"])? == "red" {
        let rule = d.choice(&[("popc", TallyRule::Count), ("and", TallyRule::All), ("or", TallyRule::Any)]);
        d.ty()?;
        let (result, id, of) = (d.destination()?, d.source()?, d.predicate()?);
        (id, Some(Tally { result, of, rule: rule.ok_or("needs an operation")? }))
    } else {
        (d.source()?, None)
    };
    if d.peek().is_some() {
        return Err("a barrier for part of a block is not supported".into());
    }
    Ok(Op::Control(Control::Barrier(Barrier { id, aligned, tally })))
}

pub fn collective(d: &mut Decoder) -> Decoded {
    let ty = d.ty()?;
    if d.name == "activemask" {
        return Ok(Op::ActiveMask(d.destination()?));
    }
    d.required(&["sync"])?;
    let is_ballot = d.name == "vote" && d.flag("ballot");
    let op = match d.name {
        "shfl" => {
            use ShuffleMode::{Butterfly, Down, Index, Up};
            let mode = d.choice(&[("up", Up), ("down", Down), ("bfly", Butterfly), ("idx", Index)]);
            let ([result, in_range], [value, lane, bounds]) = (d.destination_pair()?, d.sources()?);
            Collective::Shuffle(Shuffle { mode: mode.ok_or("needs a mode")?, result, in_range, value, lane, bounds })
        }
        "vote" if is_ballot => Collective::Ballot { result: d.destination()?, of: d.predicate()? },
        "vote" => {
            let rule = d.choice(&[("all", TallyRule::All), ("any", TallyRule::Any), ("uni", TallyRule::Uniform)]);
            Collective::Vote(Tally { result: d.destination()?, of: d.predicate()?, rule: rule.ok_or("needs a mode")? })
        }
        _ => {
            d.require_target(80)?;
            Collective::Reduce { result: d.destination()?, value: d.source()?, combine: combiner(d, ty)? }
        }
    };
    Ok(Op::Control(Control::Collective { members: d.source()?, op }))
}
