use std::num::Wrapping;
use std::sync::Arc;

use offload_rt::{Buffer, offload};
use offload_suite::matches_plain;

use crate::{LEN, filled, floats, ints};

#[test]
fn tuples_and_arrays() {
    #[offload]
    fn run(xs: &[(i32, [i32; 3])], weights: [[i32; 2]; 2], out: &mut [[i32; 2]]) {
        #[parallel]
        for (i, &(first, [a, .., b])) in xs.iter().enumerate() {
            let mut counts = [0; 40];
            counts[i % 40] += first;
            counts[(i * 7) % 40] += a;
            let mut pair = std::array::from_fn::<_, 2, _>(|k| weights[k][i % 2] * b).map(|v| v + counts[7]);
            [pair[0], pair[1]] = [pair[1], pair[0] + 1];
            out[i] = pair;
        }
    }
    let xs: Vec<_> = ints(LEN).into_iter().map(|x| (x, [x * 2, 0, 9 - x])).collect();
    matches_plain(|| filled(LEN, |out| run(&xs, [[1, 2], [3, 4]], out)));
}

#[test]
fn fields_are_independent() {
    #[derive(Debug)]
    struct Particle {
        name: String,
        at: f32,
        speed: f32,
    }
    #[offload]
    fn run(all: &mut [Particle]) {
        #[parallel]
        for i in 1..all.len() {
            all[i].speed += all[i - 1].at - all[i].at;
        }
    }
    matches_plain(|| {
        let mut all: Vec<_> =
            floats(LEN).into_iter().map(|at| Particle { name: at.to_string(), at, speed: 1.0 }).collect();
        run(&mut all);
        (all[0].name.clone(), all)
    });
}

#[test]
fn enums_and_options() {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    enum Cell {
        #[default]
        Empty,
        Tree(u8),
        Fire {
            heat: f32,
        },
    }
    #[derive(Clone, Copy, PartialEq, PartialOrd)]
    enum Wind {
        Calm = 1,
        Gale = 10,
    }
    #[offload]
    fn run(cells: &mut [Cell], sparks: &[Option<f32>], wind: Wind) {
        #[parallel]
        for (cell, spark) in cells.iter_mut().zip(sparks) {
            match (&mut *cell, spark) {
                (Cell::Tree(age), Some(heat)) if wind > Wind::Calm => *cell = Cell::Fire { heat: heat * *age as f32 },
                (Cell::Tree(age), _) => *age += wind as u8,
                (Cell::Fire { heat }, None) => *heat -= 1.0,
                _ => *cell = if *cell == Cell::default() { Cell::Tree(1) } else { Cell::Empty },
            }
        }
    }
    let sparks: Vec<_> = floats(LEN).into_iter().map(|x| (x > 0.0).then_some(x)).collect();
    matches_plain(|| {
        filled(LEN, |cells| {
            [Wind::Calm, Wind::Calm, Wind::Gale, Wind::Gale].into_iter().for_each(|wind| run(cells, &sparks, wind))
        })
    });
}

#[test]
fn nested_vectors() {
    #[offload]
    fn product(a: &Vec<Vec<i32>>, b: &[Vec<i32>]) -> Vec<Vec<i32>> {
        let mut c = vec![vec![0; b[0].len()]; a.len()];
        #[parallel]
        for i in 0..a.len() {
            for j in 0..b[0].len() {
                for k in 0..b.len() {
                    c[i][j] += a[i][k] * b[k][j];
                }
            }
        }
        c
    }
    #[offload]
    fn degrees(neighbours: &[Vec<usize>], weights: &[i32]) -> Vec<i32> {
        neighbours.iter().map(|list| list.iter().map(|&other| weights[other]).sum()).collect()
    }
    let neighbours: Vec<_> = (0..LEN).map(|i| (0..i % 5).map(|k| (i + k * 9) % LEN).collect()).collect();
    matches_plain(|| (product(&vec![ints(4); 9], &vec![ints(7); 4]), degrees(&neighbours, &ints(LEN))));
}

#[test]
fn structs_that_own_their_arrays() {
    #[derive(Debug)]
    struct Layer {
        weights: Arc<Vec<f32>>,
        bias: Box<[f32]>,
        state: Buffer<f32>,
        steps: Wrapping<u8>,
    }
    impl Layer {
        fn weight(&self, i: usize) -> f32 {
            self.weights[i] + self.bias[i]
        }
        #[offload]
        fn step(&mut self) {
            #[parallel]
            for i in 0..self.state.len() {
                self.state[i] *= self.weight(i);
                self.steps += 5;
            }
        }
    }
    matches_plain(|| {
        let mut layer = Layer {
            weights: floats(LEN).into(),
            bias: vec![0.5; LEN].into(),
            state: floats(LEN).into(),
            steps: Wrapping(0),
        };
        layer.step();
        layer
    });
}

#[test]
fn a_borrow_that_ends_between_two_loops() {
    #[offload]
    fn run(xs: &mut [i32]) {
        let (low, high) = xs.split_at_mut(30);
        for i in 0..low.len() {
            high[i] += low[i];
        }
        for i in 0..xs.len() {
            xs[i] *= 2;
        }
    }
    matches_plain(|| {
        let mut xs = ints(LEN);
        run(&mut xs);
        xs
    });
}

mod sealed {
    #[derive(Debug)]
    pub struct Image {
        width: usize,
        pixels: Vec<i32>,
    }

    impl Image {
        pub fn new(width: usize, pixels: Vec<i32>) -> Image {
            Image { width, pixels }
        }

        pub fn row(&mut self, y: usize) -> &mut [i32] {
            &mut self.pixels[y * self.width..(y + 1) * self.width]
        }
    }
}

#[test]
fn private_fields() {
    #[offload]
    fn run(image: &mut sealed::Image, height: usize) {
        #[parallel]
        for y in 0..height {
            image.row(y).iter_mut().for_each(|pixel| *pixel += y as i32);
        }
    }
    matches_plain(|| {
        let mut image = sealed::Image::new(7, ints(63));
        run(&mut image, 9);
        image
    });
}

#[test]
fn text() {
    #[offload]
    fn run(words: &[String], pattern: &str, out: &mut [u32]) {
        #[parallel]
        for (word, o) in words.iter().zip(out) {
            let matches = word.bytes().zip(pattern.as_bytes()).filter(|(a, b)| a == *b).count();
            *o = (word.as_bytes()[0] as char).to_digit(16).unwrap_or(99) + (matches * word.len() + "ab".len()) as u32;
        }
    }
    let words: Vec<_> = ints(LEN).into_iter().map(|x| format!("{:x}", x as i8 as u16 / 9)).collect();
    matches_plain(|| filled(LEN, |out| run(&words, "1c6e", out)));
}

#[test]
fn rows_that_differ_and_are_only_indexed() {
    #[offload]
    fn run(triangle: &mut [Vec<i32>]) {
        #[parallel]
        for i in 0..triangle.len() {
            for j in 0..=i {
                triangle[i][j] += (i * j) as i32;
            }
        }
    }
    matches_plain(|| {
        let mut triangle: Vec<_> = (1..20).map(ints).collect();
        run(&mut triangle);
        triangle
    });
}

#[test]
fn things_that_own_arrays_of_different_sizes() {
    struct Layer {
        weights: Vec<i32>,
        bias: Option<Vec<i32>>,
    }
    #[offload]
    fn run(layers: &[Layer], mut state: Vec<i32>) -> Vec<i32> {
        for layer in layers {
            let bias = layer.bias.as_deref();
            let dot = |row: &[i32]| row.iter().zip(&state).map(|(w, x)| w * x).sum::<i32>() % 100;
            state = layer
                .weights
                .chunks(state.len())
                .enumerate()
                .map(|(k, row)| dot(row) + bias.map_or(0, |it| it[k]))
                .collect();
        }
        state
    }
    let layers = [Layer { weights: ints(40 * 5), bias: Some(ints(40)) }, Layer { weights: ints(3 * 40), bias: None }];
    matches_plain(|| run(&layers, ints(5)));
}

#[test]
fn a_choice_of_references() {
    #[derive(Clone, Copy)]
    struct Point(i32, i32);
    fn check(x: i32) -> Result<i32, &'static str> {
        if x < -30 {
            Err("low")
        } else if x > 30 {
            Err("high")
        } else {
            Ok(x)
        }
    }
    #[offload]
    fn run(a: &[Point], b: &[Point], origin: Point, out: &mut [i32]) {
        #[parallel]
        for i in 0..a.len() {
            let nearer = if a[i].0 < b[i].1 { &a[i] } else { b.get(i + 9).unwrap_or(&origin) };
            out[i] = check(nearer.0).unwrap_or(nearer.1);
        }
    }
    let points: Vec<_> = ints(LEN + 1).windows(2).map(|pair| Point(pair[0], pair[1])).collect();
    matches_plain(|| filled(LEN, |out| run(&points, &points, Point(40, 2), out)));
}

#[test]
fn a_choice_of_values_that_live_in_memory() {
    #[offload]
    fn run<const N: usize>(rows: &mut [[i32; N]]) {
        #[parallel]
        for row in rows {
            let kept = if row[0] > 0 { row[1..].to_vec() } else { row.iter().map(|x| x * 2).collect() };
            *row = if kept[1] % 2 == 0 { [kept.len() as i32; N] } else { row.map(|x| x + kept[0]) };
        }
    }
    matches_plain(|| {
        let mut rows: Vec<[i32; 3]> = ints(LEN).windows(3).map(|row| row.try_into().unwrap()).collect();
        run(&mut rows);
        rows
    });
}

#[test]
fn a_choice_of_arrays() {
    #[offload]
    fn run(xs: &[i32], short: &[i32], grids: &mut [Vec<i32>; 2], steps: usize) {
        for step in 0..steps {
            #[parallel]
            for i in 1..xs.len() {
                let (source, at) = if xs[i] > 0 { (xs, i) } else { (short, i % 2) };
                let (mut low, mut high) = (source[at], source.len() as i32);
                *(if low < 9 { &mut low } else { &mut high }) += 5;
                grids[(step + 1) % 2][i] = grids[step % 2][i - 1] + low * high;
            }
        }
    }
    matches_plain(|| {
        let mut grids = [ints(LEN), vec![1; LEN]];
        run(&ints(LEN), &[3, 4], &mut grids, 3);
        grids
    });
}

#[test]
fn sizes_in_a_vector() {
    #[offload]
    fn run(shape: &mut [usize], cells: &mut [usize]) {
        #[parallel]
        for i in 0..shape[0] * shape[1] {
            let (row, column) = (i / shape[1], i % shape[1]);
            cells[row * shape[1] + column] += row * 100 + column;
        }
        #[parallel]
        for i in 1..shape.len() {
            shape[i] += shape[0];
        }
    }
    matches_plain(|| {
        let mut shape = vec![7, 10];
        (filled(LEN, |cells| run(&mut shape, cells)), shape)
    });
}

#[test]
fn guards_and_lazy_statics() {
    use std::borrow::Cow;
    use std::cell::RefCell;
    use std::sync::{LazyLock, Mutex, RwLock};

    static SQUARES: LazyLock<Vec<i32>> = LazyLock::new(|| (0..51).map(|k| k * k).collect());

    #[offload]
    fn run(xs: Cow<[i32]>, scale: &RwLock<i32>, cell: &RefCell<Vec<i32>>, shared: &Mutex<Vec<i32>>) {
        let (scale, mut cell, mut shared) = (scale.read().unwrap(), cell.borrow_mut(), shared.lock().unwrap());
        let squares = &*SQUARES;
        #[parallel]
        for (i, &x) in xs.iter().enumerate() {
            cell[i] += squares[x.unsigned_abs() as usize];
            shared.push(x * *scale);
        }
    }
    matches_plain(|| {
        let (cell, shared) = (RefCell::new(ints(LEN)), Mutex::new(Vec::new()));
        run(ints(LEN).into(), &RwLock::new(3), &cell, &shared);
        (cell, shared)
    });
}

#[test]
fn characters_and_comparisons_of_text() {
    #[offload]
    fn run(words: &[String], mode: &str) -> Vec<u32> {
        let score = |word: &String| match (mode, word.as_bytes()) {
            (_, b"a") => 1,
            ("sum", _) => word.char_indices().map(|(at, c)| at as u32 * c as u32).sum(),
            _ => word.chars().filter(char::is_ascii_punctuation).count() as u32 + u32::from(word == "é€"),
        };
        words.iter().map(score).collect()
    }
    let words = Vec::from_iter((0..LEN).map(|i| "aé€😀!f".chars().skip(i % 6).take(i % 5).collect::<String>()));
    matches_plain(|| ["sum", "other"].map(|mode| run(&words, mode)));
}
