//! Gives a local array that is moved to another variable one place in memory, instead of two and a copy.

use super::prune;
use crate::ir::{Access, ArrayId, Block, Expr, Region, Stmt, Storage, visit, visit::Effects};
use std::collections::{BTreeSet, HashMap};

/// From, to.
type Move = (ArrayId, ArrayId);

/// Returns whether anything changed.
pub fn run(region: &mut Region) -> bool {
    let mut body = std::mem::take(&mut region.body);
    let changed = within(region, &mut body);
    region.body = body;
    changed
}

fn within(region: &Region, block: &mut Block) -> bool {
    let mut changed = false;
    for inner in block.iter_mut().flat_map(Stmt::blocks_mut) {
        changed |= within(region, inner);
    }
    while let Some((from, to)) = find(region, block) {
        // The copy would now be one of each element onto itself.
        visit::each_mut(block, &mut |stmt| {
            if let Some(mut copy) = as_copy(stmt).filter(|copy| moves_of(copy).contains(&(from, to))) {
                copy =
                    visit::flat_map(copy, &mut |it, out| out.extend((move_of(&it) != Some((from, to))).then_some(it)));
                *stmt = copy.remove(0);
            }
        });
        // The earlier declaration is in scope for the uses of both.
        let is_either = |stmt: &Stmt| matches!(stmt, Stmt::Alloc(array) if [from, to].contains(array));
        let first = block.iter().position(is_either).expect("the block declares both");
        block.retain(|stmt| !is_either(stmt));
        block.insert(first, Stmt::Alloc(to));
        visit::map_accesses(block, &mut |access| access.array = if access.array == from { to } else { access.array });
        changed = true;
    }
    changed
}

/// Two like arrays of this block, of which one is last used, and the other first used, to copy the one to the other.
fn find(region: &Region, block: &[Stmt]) -> Option<Move> {
    let declared = block.iter().filter_map(|stmt| if let Stmt::Alloc(array) = stmt { Some(*array) } else { None });
    let locals = BTreeSet::from_iter(declared.filter(|&array| region.array(array).storage == Storage::Local));
    if locals.len() < 2 {
        return None;
    }
    let mut steps = Vec::new();
    in_order(block, &mut steps);
    let are_alike = |&&(from, to): &&Move| {
        let [a, b] = [from, to].map(|array| region.array(array));
        from != to && locals.contains(&from) && locals.contains(&to) && a.ty == b.ty && a.layout().eq(b.layout())
    };
    steps.iter().enumerate().find_map(|(at, step)| {
        let uses = |steps: &[Straight], array| steps.iter().map(|it| it.uses.get(&array).unwrap_or(&0)).sum::<usize>();
        let is_handed_over = |&(from, to): &Move| uses(&steps[at..], from) == 1 && uses(&steps[..=at], to) == 1;
        step.moves.iter().filter(are_alike).copied().find(is_handed_over)
    })
}

/// Code that runs at most once each time its block does.
#[derive(Default)]
struct Straight {
    /// The number of accesses to each array.
    uses: HashMap<ArrayId, usize>,
    moves: Vec<Move>,
}

fn in_order(block: &[Stmt], steps: &mut Vec<Straight>) {
    for stmt in block {
        let (copy, mut step) = (as_copy(stmt), Straight::default());
        let mut count = |access: &Access, _| *step.uses.entry(access.array).or_default() += 1;
        match &copy {
            Some(copy) => visit::each_access(copy, &mut count),
            None if stmt.is_loop() => visit::each_access(stmt.alone(), &mut count),
            None => visit::own_accesses(stmt, &mut count),
        }
        steps.push(Straight { moves: copy.as_deref().map(moves_of).unwrap_or_default(), ..step });
        if !stmt.is_loop() {
            stmt.blocks().into_iter().for_each(|inner| in_order(inner, steps));
        }
    }
}

/// A loop that only loads and stores, with each load written where its value is used.
fn as_copy(stmt: &Stmt) -> Option<Block> {
    let does_more = |stmt: &Stmt| !matches!(stmt, Stmt::For(_) | Stmt::Let(..) | Stmt::Store(..));
    if !stmt.is_loop() || visit::any(stmt.alone(), &does_more) {
        return None;
    }
    let (effects, mut loads, mut copy) = (Effects::of(stmt.alone()), HashMap::new(), vec![stmt.clone()]);
    effects.loaded.is_disjoint(&effects.stored).then_some(())?;
    visit::each(stmt.alone(), &mut |stmt| {
        if let Stmt::Let(var, load @ Expr::Load(_)) = stmt {
            loads.insert(*var, load.clone());
        }
    });
    visit::substitute(&mut copy, &loads);
    Some(prune(copy, &[])).filter(|copy| !copy.is_empty())
}

fn moves_of(copy: &[Stmt]) -> Vec<Move> {
    let mut moves = Vec::new();
    visit::each(copy, &mut |stmt| moves.extend(move_of(stmt)));
    moves
}

/// Recognises `to[i] = from[i]`.
fn move_of(stmt: &Stmt) -> Option<Move> {
    match stmt {
        Stmt::Store(to, Expr::Load(from)) if to.index == from.index => Some((from.array, to.array)),
        _ => None,
    }
}
