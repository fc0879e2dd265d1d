//! Binds a nest to the threads of a CPU, a box of points to a task.

use crate::access::nest::Nest;
use crate::ir::{Block, Expr, Id, Kernel, Operators, Region, Stmt, Unroll, Var};
use crate::transform::split::unflatten;

/// The tasks of a nest. Code for one of them may use its `ranges`.
pub struct Tasks {
    /// The part of each axis that a task covers.
    pub ranges: Vec<[Expr; 2]>,
    task: Var,
    start: Block,
    count: Expr,
    host: Block,
}

impl Tasks {
    /// One for each box of `sizes`. `host` comes before the launch.
    pub fn new(region: &mut Region, nest: &Nest, sizes: &[Expr], mut host: Block) -> Tasks {
        let counts = Vec::from_iter(
            nest.axes.iter().zip(sizes).map(|(axis, size)| region.bind(&mut host, axis.len().div_ceil(size))),
        );
        let (task, mut start, mut ranges) = (region.counter(), Vec::new(), Vec::new());
        let places = unflatten(region, task.into(), &counts, &mut start);
        for ((axis, size), place) in nest.axes.iter().zip(sizes).zip(places) {
            let from = region.bind(&mut start, &axis.bounds[0] + place * size);
            let to = region.bind(&mut start, (&from + size).min(&axis.bounds[1]));
            ranges.push([from, to]);
        }
        Tasks { ranges, task, start, count: counts.into_iter().fold(Expr::index(1), |all, count| all * count), host }
    }

    /// The part of an axis that a task has, given the axes before it.
    pub fn range(&self, nest: &Nest, at: usize) -> [Expr; 2] {
        let (axis, [from, to]) = (&nest.axes[at], self.ranges[at].clone());
        if axis.tight == axis.bounds { [from, to] } else { [from.max(&axis.tight[0]), to.min(&axis.tight[1])] }
    }

    /// `body` within the loops over the task's part of the first axes, of which there are `count`.
    pub fn loops(&self, nest: &Nest, count: usize, body: Block) -> Block {
        nest.axes[..count].iter().enumerate().rfold(body, |body, (at, axis)| {
            let ([start, end], unroll) = (self.range(nest, at), Some(Unroll::By(axis.unroll.unwrap_or(1))));
            vec![Stmt::repeat(axis.var, start, end, Expr::index(1), unroll, body).opened(axis.open)]
        })
    }

    /// The host's code, with the launch. `work` is an `F64`.
    pub fn launch(self, region: &mut Region, work: Expr, body: Block) -> Block {
        let (first, end) = (region.counter(), region.counter());
        let kernel = Kernel {
            grid: [self.count, Expr::index(1), Expr::index(1)],
            work,
            ids: vec![(first, Id::FirstTask), (end, Id::EndTask)],
            body: vec![Stmt::rolled(self.task, [first.into(), end.into()], 1, [self.start, body].concat())],
            ..Kernel::empty()
        };
        [self.host, vec![Stmt::Launch(Box::new(kernel))]].concat()
    }
}
