//! Code that tells one object from another, or that must run at a certain time. It need not be offloaded, but must agree.

use std::cell::Cell;
use std::fmt::Debug;
use std::sync::Arc;

use offload_rt::{Device, offload, with_device};
use offload_suite::{everywhere, panic_message};

use crate::{LEN, filled, ints};

fn agrees<R: Debug + PartialEq>(body: impl Fn() -> R) {
    everywhere(|_| assert_eq!(body(), with_device(Device::Plain, &body)));
}

#[test]
fn two_references_to_one_object() {
    #[offload(best_effort)]
    fn run(a: &[i32], b: &[i32], [x, y]: &[Arc<i32>; 2], out: &mut [i32]) {
        for (i, o) in out.iter_mut().enumerate() {
            *o = i32::from(std::ptr::eq(&a[i], &b[i])) + 2 * i32::from(Arc::ptr_eq(x, y)) + 4 * i32::from(x == y);
        }
    }
    let (xs, one) = (ints(LEN), Arc::new(1));
    agrees(|| filled(LEN, |out| run(&xs, &xs, &[one.clone(), one.clone()], out)));
    agrees(|| filled(LEN, |out| run(&xs, &ints(LEN), &[one.clone(), Arc::new(1)], out)));
}

#[test]
fn two_variables_of_one_name() {
    #[offload(best_effort)]
    fn run(scale: i32, out: &mut [i32]) {
        macro_rules! outer {
            () => {
                scale
            };
        }
        let scale = std::hint::black_box(scale + 5);
        for o in out {
            *o = outer!() * 100 + scale;
        }
    }
    agrees(|| filled(LEN, |out| run(3, out)));
}

#[test]
fn rows_of_cells_that_are_the_same() {
    #[offload(best_effort)]
    fn run(rows: &[&[Cell<i32>]]) {
        for row in rows {
            row.iter().for_each(|cell| cell.set(cell.get() * 2 + 1));
        }
    }
    agrees(|| {
        let cells = Vec::from_iter(ints(LEN).into_iter().map(Cell::new));
        run(&[&cells, &cells, &cells[3..]]);
        cells
    });
}

#[test]
fn a_linked_list() {
    struct Node(i32, Option<Box<Node>>);
    #[offload(best_effort)]
    fn run(list: &Node, out: &mut [i32]) {
        for (i, o) in out.iter_mut().enumerate() {
            *o = std::iter::successors(Some(list), |node| node.1.as_deref()).take(i).map(|node| node.0).sum();
        }
    }
    let list = (1..9).fold(Node(0, None), |rest, value| Node(value, Some(rest.into())));
    agrees(|| filled(LEN, |out| run(&list, out)));
}

#[test]
fn a_destructor_that_a_panic_runs() {
    struct Count<'a>(&'a Cell<i32>);
    impl Drop for Count<'_> {
        fn drop(&mut self) {
            self.0.set(self.0.get() + 1);
        }
    }
    #[offload(best_effort)]
    fn run(count: &Cell<i32>, out: &mut [i32]) {
        for (i, o) in out.iter_mut().enumerate() {
            let _count = Count(count);
            *o = 100 / (i as i32 - 9);
        }
    }
    agrees(|| {
        let count = Cell::new(0);
        (panic_message(|| run(&count, &mut [0; LEN])), count)
    });
}

#[test]
fn a_macro_that_returns() {
    macro_rules! ensure {
        ($holds:expr, $error:expr) => {
            if !$holds {
                return Err($error);
            }
        };
    }
    #[offload(best_effort)]
    fn run(xs: &[i32], most: i32) -> Result<i32, usize> {
        let mut sum = 0;
        for (i, &x) in xs.iter().enumerate() {
            ensure!(x <= most, i);
            sum += x;
        }
        println!();
        Ok(sum)
    }
    agrees(|| [2, i32::MAX].map(|most| run(&ints(LEN), most)));
}
