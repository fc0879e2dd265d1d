//! A wave that also carries a reduction, such as the best score of an alignment. Each row keeps its own in an array, and the
//! rows' are combined in order afterwards.

use super::{Step, wavefront};
use crate::ir::visit::depth;
use crate::ir::{Block, Expr, For, Stmt, Storage, visit};
use crate::model::Model;
use crate::model::carried::{self, Carry};
use crate::model::facts::Domain;
use crate::transform::reduction::privatise;
use std::collections::BTreeMap;

pub fn wave(model: &mut Model, l: &For, around: &Domain) -> Option<Vec<Step>> {
    let carries = carried::classify(l, &|var| model.may_reorder(var)).ok()?;
    if carries.is_empty() {
        return wavefront::run(model, l, around);
    }
    let is_plain = |carry: &Carry| !matches!(carry, Carry::Fold(fold) if fold.observed || fold.check.is_some());
    let is_sized = !l.count().uses(&|var| !model.facts.is_param(var));
    (carries.iter().all(is_plain) && is_sized && depth(&l.body) > 0).then_some(())?;

    let (row, mut body) = (model.region.counter(), l.body.clone());
    let parts = privatise(model, &mut body, &carries, row);
    let own = parts.iter().flat_map(|part| &part.own);
    let arrays =
        BTreeMap::from_iter(own.map(|&var| (var, model.region.temporary(var.ty, Storage::Local, [l.count()]))));
    let (region, place) = (&model.region, l.var - &l.start);
    visit::substitute(&mut body, &[(row, place.clone())].into());
    visit::replace(&mut body, &mut |e| match e {
        Expr::Var(var) => arrays.get(var).map(|&array| region.load(array, [place.clone()])),
        _ => None,
    });
    visit::each_mut(&mut body, &mut |stmt| match stmt {
        Stmt::Assign(var, value, _) if arrays.contains_key(var) => {
            *stmt = region.store(arrays[var], [place.clone()], value.clone());
        }
        Stmt::For(inner) => inner.independent = false,
        _ => {}
    });

    let (mut start, mut end) = (Vec::new(), Vec::new());
    for part in &parts {
        let values = part.own.iter().zip(&part.initial);
        start.extend(values.map(|(var, value)| model.region.store(arrays[var], [row.into()], value.clone())));
        let copy = Vec::from_iter(part.own.iter().map(|var| {
            let value = model.region.load(arrays[var], [row.into()]);
            model.region.bind(&mut end, value)
        }));
        end.extend(part.apply(&copy));
    }
    let for_all_rows = |code: Block| {
        Step::Serial(vec![For { independent: true, ..For::new(row, Expr::index(0), l.count(), code, l.origin) }.into()])
    };
    let steps = wavefront::run(model, &l.with_body(body), around)?;
    Some(
        [arrays.into_values().map(Step::Alloc).collect(), vec![for_all_rows(start)], steps, vec![for_all_rows(end)]]
            .concat(),
    )
}
