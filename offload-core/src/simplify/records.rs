//! An array within a record is copied element by element, as in `let block = blocks[i]`, and each element is then a field of its
//! own. This makes one array and one loop of them again, and reads the original in the place of a copy that never changes.

use crate::ir::visit::Effects;
use crate::ir::{Access, Array, ArrayId, Block, Dim, Expr, For, Region, Stmt, Storage, Ty, Var, visit};
use std::collections::{BTreeSet, HashMap};

/// Fewer elements do well as fields.
const LEAST: usize = 8;

/// Whether anything changed.
pub fn run(region: &mut Region) -> bool {
    let mut changed = false;
    for fields in neighbours(region) {
        let (mut joined, mut array) = (region.clone(), region.array(fields[0]).clone());
        array.dims.push(Dim {
            len: Expr::int(Ty::U64, fields.len() as i128),
            stride: Expr::int(Ty::U64, array.ty.bytes().into()),
        });
        array.name = array.name.trim_end_matches("[0]").to_owned();
        let (whole, mut body) = (joined.new_array(array), std::mem::take(&mut joined.body));
        visit::map_accesses(&mut body, &mut |access| {
            if let Some(at) = fields.iter().position(|&field| field == access.array) {
                access.array = whole;
                access.index.push(Expr::int(Ty::U64, at as i128));
            }
        });
        let (mutable, mut is_rolled) = (Effects::of(&body).assigned, false);
        visit::each_mut(&mut body, &mut |stmt| {
            stmt.blocks_mut().into_iter().for_each(|block| is_rolled |= roll(&mut joined, block, whole, &mutable))
        });
        if is_rolled {
            (*region, changed) = (Region { body, ..joined }, true);
        }
    }
    forward(region) || changed
}

/// The runs of like arrays whose elements lie one right after the other.
fn neighbours(region: &Region) -> Vec<Vec<ArrayId>> {
    let is_field =
        |id: &ArrayId| matches!(region.array(*id), Array { storage: Storage::Buffer(_), dims, .. } if !dims.is_empty());
    let mut all = Vec::from_iter(BTreeSet::from_iter(Effects::of(&region.body).arrays().filter(is_field)));
    all.sort_by_key(|&id| {
        (
            if let Storage::Buffer(buffer) = region.array(id).storage { buffer.0 } else { 0 },
            region.array(id).offset.as_int(),
        )
    });
    let runs = all.chunk_by(|&a, &b| {
        let [a, b] = [a, b].map(|id| region.array(id));
        let is_next = a.offset.as_int().is_some_and(|at| b.offset.as_int() == Some(at + i128::from(a.ty.bytes())));
        is_next
            && a.storage == b.storage
            && a.ty == b.ty
            && a.dims.len() == b.dims.len()
            && a.dims.iter().zip(&b.dims).all(|(a, b)| a.len == b.len && a.stride == b.stride)
    });
    runs.filter(|run| run.len() >= LEAST).map(<[_]>::to_vec).collect()
}

/// The element at a place in the same row.
fn at(access: &Access, place: Expr) -> Access {
    Access { index: [&access.index[..access.index.len() - 1], &[place]].concat(), ..*access }
}

/// Makes a loop of each run of stores that copies a row of `whole` to or from a local array.
fn roll(region: &mut Region, block: &mut Block, whole: ArrayId, mutable: &BTreeSet<Var>) -> bool {
    let len = region.array(whole).dims.last().and_then(|dim| dim.len.as_int()).unwrap_or(0) as usize;
    let (mut loads, mut next, mut changed) = (HashMap::<Var, Access>::new(), 0, false);
    while let Some(stmt) = block.get(next) {
        let copy = || {
            let Stmt::Store(to, Expr::Var(first)) = stmt else { return None };
            let from = loads.get(first)?;
            let other = [to, from]
                .into_iter()
                .find(|it| it.array != whole)
                .filter(|_| [to.array, from.array].contains(&whole))?;
            let is_fixed = |it: &Access| {
                !it.index.is_empty() && it.index.iter().all(|e| !e.loads() && !e.uses(&|var| mutable.contains(&var)))
            };
            (region.array(other.array).storage == Storage::Local && is_fixed(to) && is_fixed(from)).then_some(())?;
            let is_nth = |(stmt, nth): (&Stmt, i128)| {
                let [to, from] = [to, from].map(|it| at(it, Expr::int(Ty::U64, nth)));
                matches!(stmt, Stmt::Store(own, Expr::Var(value)) if *own == to && loads.get(value) == Some(&from))
            };
            block.get(next..next + len)?.iter().zip(0..).all(is_nth).then(|| [to.clone(), from.clone()])
        };
        if let Some([to, from]) = copy() {
            let (counter, mut body) = (region.new_var("", Ty::U64), Vec::new());
            let value = region.declare(&mut body, Expr::Load(at(&from, counter.into())));
            body.push(Stmt::Store(at(&to, counter.into()), value.into()));
            let l = For::new(counter, Expr::int(Ty::U64, 0), Expr::int(Ty::U64, len as i128), body, to.origin);
            block.splice(next..next + len, [l.into()]);
            changed = true;
        }
        let changes = BTreeSet::from_iter(Effects::of(block[next].alone()).changed());
        loads.retain(|_, access| !changes.contains(&access.array));
        if let Stmt::Let(var, Expr::Load(access)) = &block[next] {
            loads.extend((!mutable.contains(var)).then(|| (*var, access.clone())));
        }
        next += 1;
    }
    changed
}

/// Drops each local array whose only stores copy it from a row of an array that the region only reads.
fn forward(region: &mut Region) -> bool {
    let (mut body, mut changed) = (std::mem::take(&mut region.body), false);
    let (all, mut touches) = (Effects::of(&body), HashMap::<ArrayId, [usize; 2]>::new());
    let count = |code: &[Stmt], touches: &mut HashMap<ArrayId, [usize; 2]>| {
        visit::each_access(code, &mut |access, writes| {
            touches.entry(access.array).or_default()[usize::from(writes)] += 1
        })
    };
    count(&body, &mut touches);
    let copy = |stmt: &Stmt| {
        let Stmt::For(l) = stmt else { return None };
        let [Stmt::Let(value, Expr::Load(from)), Stmt::Store(to, stored)] = &l.body[..] else { return None };
        let (local, (last, row)) = (region.array(to.array), from.index.split_last()?);
        let is_whole = l.start.as_int() == Some(0) && l.trips().is_some() && l.trips() == local.count().as_int();
        let is_plain = *stored == (*value).into() && to.index == [l.var.into()] && *last == l.var.into();
        let is_fixed = row.iter().all(|e| !e.loads() && !e.uses(&|var| var == l.var || all.assigned.contains(&var)));
        let stays = !all.stored.contains(&from.array) && matches!(region.array(from.array).storage, Storage::Buffer(_));
        (is_whole && is_plain && is_fixed && stays && local.storage == Storage::Local && touches[&to.array][1] == 1)
            .then(|| (to.array, from.clone()))
    };
    visit::each_mut(&mut body, &mut |stmt| {
        for block in stmt.blocks_mut() {
            for next in (0..block.len()).rev() {
                let (Some((local, from)), mut later) = (copy(&block[next]), HashMap::new()) else { continue };
                count(&block[next..], &mut later);
                if later.get(&local) == touches.get(&local) {
                    block.remove(next);
                    visit::map_accesses(&mut block[next..], &mut |access| {
                        if access.array == local {
                            *access = Access { origin: access.origin, ..at(&from, access.index[0].clone()) };
                        }
                    });
                    changed = true;
                }
            }
        }
    });
    region.body = body;
    changed
}
