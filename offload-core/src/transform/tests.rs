//! Each step on IR text. A file in `tests/ir/steps` is named after its step, and holds a region, the line `// becomes`, and
//! the new arrays and the new body, or `nothing`. `STEPS=overwrite` accepts what the steps now give.

use super::bind::{grid, tasks::Tasks};
use super::distribute::{self, Expansion};
use super::partials::{Cut, InnerReduction};
use super::stage::Operand;
use super::vectorise::{self, Choice, folds, records};
use super::{demote, forward, hoist, interchange, jam, peel, promote, reduction, relocate, shift, split};
use crate::access::independence::spreadable;
use crate::access::nest::{Axis, Nest};
use crate::ir::{ArrayId, Block, Expr, For, Form, Region, Stmt, Storage, Ty, parse, verify};
use crate::machine::Simd;
use crate::model::{Model, facts::Domain};
use std::fs;
use std::path::Path;

const FOUR_LANES: Choice = Choice {
    simd: Simd::Avx2,
    turns: false,
    interior: [4; 2],
    narrow: 4,
    wide: 4,
    speedup: 4.0,
    maskable: false,
    contiguous: true,
    open: false,
};

/// The body with `change` in place of its first loop.
fn at_loop(region: &mut Region, change: impl FnOnce(&mut Region, For) -> Option<Block>) -> Option<Block> {
    let body = region.body.clone();
    let at = body.iter().position(Stmt::is_loop).expect("there is a loop");
    let Stmt::For(l) = &body[at] else { panic!("the loop is counted") };
    Some([&body[..at], &change(region, (**l).clone())?, &body[at + 1..]].concat())
}

/// Likewise, for a step that asks the model.
fn in_model(region: &mut Region, change: impl FnOnce(&mut Model, For) -> Option<Block>) -> Option<Block> {
    let mut model = Model::of(region.clone(), true, false);
    let body = at_loop(&mut model.region.clone(), |_, l| change(&mut model, l))?;
    *region = model.region;
    Some([model.prologue, body].concat())
}

fn points(l: For) -> Nest {
    Nest::boxed(vec![Axis::new(l.var, l.start, l.end)], l.body, l.origin)
}

fn loops(nest: Nest) -> Stmt {
    let around =
        |body, Axis { var, bounds: [start, end], .. }| vec![For::new(var, start, end, body, nest.origin).into()];
    nest.axes.into_iter().rev().fold(nest.body, around).remove(0)
}

fn apply(step: &str, region: &mut Region) -> Option<Block> {
    let (body, four) = (region.body.clone(), Expr::index(4));
    match step {
        "split" => at_loop(region, |region, l| {
            let [outer, inner] = split::split(region, &l, 4);
            Some(vec![outer.with_body(vec![inner.into()]).into()])
        }),
        "coalesce" => at_loop(region, |region, l| Some(vec![split::coalesce(region, &l, &|_| true)?.0.into()])),
        "jam" => at_loop(region, |region, l| Some(jam::unroll_and_jam(region, l.var, l.trips()? as i64, l.body))),
        "shift" => at_loop(region, |region, l| {
            Some(vec![l.with_body(shift::to_offsets(region, l.body.clone(), &[l.var], &|var| var != l.var)).into()])
        }),
        "sink" => Some(interchange::sink_conditions(body)),
        "unswitch" => Some(interchange::unswitch(body)),
        "distribute" => distribute::stores_apart(&body),
        "expand" => at_loop(region, |region, l| {
            let parts = Vec::from_iter(l.body.chunks(2).map(<[Stmt]>::to_vec));
            let expansion = Expansion::of(region, &parts, Storage::Local, &[l.count()]);
            let loops = parts.into_iter().map(|part| l.with_body(expansion.part(region, part, &[l.var.into()])).into());
            Some(expansion.allocs().into_iter().chain(loops).collect())
        }),
        "hoist" => at_loop(region, |_, l| Some(hoist::checks(&l)?.map(Stmt::from).into())),
        "promote" => Some(promote::run(region, body, &promote::Apart::default())),
        "demote" => in_model(region, |model, l| Some(vec![demote::run(model, &l, &Domain::everything()).l.into()])),
        "forward" => at_loop(region, |region, mut l| {
            let mut before = Vec::new();
            forward::run(region, &mut l, &mut before);
            Some([before, vec![l.into()]].concat())
        }),
        "fill" => at_loop(region, |_, mut l| {
            forward::first_loads(&mut l.body, ArrayId(0), &Expr::float(Ty::F32, 0.0));
            Some(vec![l.into()])
        }),
        "peel" => at_loop(region, |region, l| {
            let peel::Interior { setup, range: [start, end], bodies, .. } =
                peel::interior(region, l.var, [&l.start, &l.end], &l.body)?;
            Some([setup, vec![For::new(l.var, start, end, bodies.concat(), l.origin).into()]].concat())
        }),
        "stage" => at_loop(region, |region, l| {
            let (Stmt::Store(to, value), code) = l.body.split_last()? else { return None };
            let operand = Operand::new(region, code.to_vec(), value.clone());
            let point = [(l.var, l.var + 1)].into();
            Some(vec![l.with_body(operand.copy(region, &point, Expr::TRUE, Some(&Expr::TRUE), to.clone())).into()])
        }),
        "relocate" => at_loop(region, |region, l| {
            let rows = region.scratch(Ty::F32, [l.count(), four]);
            let own_row = |index: &mut Vec<Expr>| index.insert(0, Expr::from(l.var).cast(Ty::U64));
            let body = relocate::relocate(l.body.clone(), ArrayId(1), None, rows, &own_row);
            Some(vec![Stmt::Alloc(rows), l.with_body(body).into()])
        }),
        "join" => Some(reduction::join_sums(body)),
        "records" => Some(records::with_records(region, body)),
        "vectorise" => at_loop(region, |region, l| {
            Some(vectorise::across_lanes(region, l.var, [l.start, l.end], l.body, FOUR_LANES, None))
        }),
        "fold" => {
            in_model(region, |model, l| Some(folds::on_lanes(model, &l, &spreadable(model, &l)?, FOUR_LANES, None)))
        }
        "condense" => in_model(region, |model, l| {
            Some(folds::on_lanes(
                model,
                &l,
                &spreadable(model, &l)?,
                Choice { narrow: 16, wide: 16, ..FOUR_LANES },
                None,
            ))
        }),
        "flatten" => at_loop(region, |region, l| {
            let [Stmt::For(inner)] = &l.body[..] else { return None };
            let axes = [&l, inner].map(|l| Axis::new(l.var, l.start.clone(), l.end.clone()));
            Some(vec![loops(split::flatten(region, &Nest::boxed(axes.into(), inner.body.clone(), l.origin)))])
        }),
        "partials" => in_model(region, |model, l| {
            let (nest, chunk) = (points(l), model.region.counter());
            let cut = Cut {
                count: four,
                size: Expr::index(100),
                points: nest.points(),
                room: Expr::index(12),
                is_by_chunk: false,
            };
            let arrays = model.region.arrays.len();
            let nests = InnerReduction::of(model, &nest)?.split(model, &nest, chunk, &cut);
            let scratch = (arrays..model.region.arrays.len()).map(|at| Stmt::Alloc(ArrayId(at as _)));
            Some(scratch.chain(nests.map(loops)).collect())
        }),
        "tasks" => at_loop(region, |region, l| {
            let nest = points(l);
            let tasks = Tasks::new(region, &nest, &[four], Vec::new());
            let body = tasks.loops(&nest, 1, nest.point());
            Some(tasks.launch(region, Expr::float(Ty::F64, 0.0), body))
        }),
        "blocks" => at_loop(region, |region, l| {
            let mut blocks = grid::Grid::new([1; 3].map(Expr::index));
            let body = grid::over_blocks(region, &mut blocks, 0, l.var, [l.start, l.end], l.step, l.body);
            Some(grid::finish(blocks, vec![body]))
        }),
        _ => panic!("no step is called {step}"),
    }
}

/// The text of what `step` makes of `region`, once that is verified.
fn outcome(step: &str, mut region: Region) -> Result<String, String> {
    let form = if matches!(step, "vectorise" | "fold" | "condense" | "tasks" | "blocks") {
        Form::Program
    } else {
        Form::Schedule
    };
    let before = region.to_string();
    let Some(body) = apply(step, &mut region).filter(|body| format!("{body:?}") != format!("{:?}", region.body)) else {
        return Ok("nothing\n".to_owned());
    };
    region.body = body;
    if matches!(step, "vectorise" | "fold" | "condense") {
        let body = std::mem::take(&mut region.body);
        region.body = vec![Stmt::Launch(Box::new(crate::ir::Kernel { body, ..crate::ir::Kernel::empty() }))];
    }
    verify(&region, form)?;
    let is_news = |line: &&str| match line.split(' ').next() {
        Some("region" | "unused" | "input") => false,
        Some("array") => !before.contains(line),
        _ => true,
    };
    Ok(region.to_string().lines().filter(is_news).flat_map(|line| [line, "\n"]).collect())
}

#[test]
fn each_step_gives_the_expected_text() {
    let mut wrong = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ir/steps")).unwrap() {
        let path = entry.unwrap().path();
        let (name, text) = (path.file_name().unwrap().to_str().unwrap(), fs::read_to_string(&path).unwrap());
        let (before, expected) = text.split_once("// becomes\n").expect(name);
        match parse(before).and_then(|region| outcome(name.split('.').next().unwrap(), region)) {
            Ok(text) if text == expected => {}
            Ok(text) if std::env::var("STEPS").is_ok_and(|mode| mode == "overwrite") => {
                fs::write(&path, format!("{before}// becomes\n{text}")).unwrap();
            }
            Ok(text) | Err(text) => wrong.push(format!("{name} becomes\n{text}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
