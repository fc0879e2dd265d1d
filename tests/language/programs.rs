//! Whole functions from other fields, written as their authors would.

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{LEN, floats, ints};

#[test]
fn k_means() {
    type Point = [f32; 2];
    fn distance(a: &Point, b: &Point) -> f32 {
        a.iter().zip(b.iter()).map(|(x, y)| (x - y).powi(2)).sum::<f32>().sqrt()
    }
    #[offload]
    fn assign(points: &[Point], centres: &[Point], labels: &mut Vec<usize>) -> usize {
        let mut changed = 0;
        #[parallel]
        for (point, label) in points.iter().zip(labels.iter_mut()) {
            let (nearest, _) = centres
                .iter()
                .map(|centre| distance(point, centre))
                .enumerate()
                .min_by(|(_, a), (_, b)| a.partial_cmp(b).expect("a distance is a number"))
                .unwrap();
            if std::mem::replace(label, nearest) != nearest {
                changed += 1;
            }
        }
        changed
    }
    let points: Vec<Point> = floats(2 * LEN).chunks(2).map(|pair| [pair[0], pair[1]]).collect();
    matches_plain(|| {
        let mut labels = vec![0; LEN];
        (assign(&points, &points[..5], &mut labels), labels)
    });
}

#[test]
fn page_rank() {
    struct Graph {
        starts: Vec<u32>,
        sources: Vec<u32>,
        degrees: Vec<u16>,
    }
    impl Graph {
        fn len(&self) -> usize {
            self.starts.len() - 1
        }
        fn incoming(&self, node: usize) -> impl Iterator<Item = usize> + '_ {
            self.sources[self.starts[node] as usize..self.starts[node + 1] as usize]
                .iter()
                .map(|&source| source as usize)
        }
        #[offload]
        fn ranks(&self, damping: f64, rounds: u32) -> Vec<f64> {
            let n = self.len();
            let mut ranks = vec![1.0 / n as f64; n];
            for _ in 0..rounds {
                ranks = (0..n)
                    .map(|node| {
                        let inflow: f64 =
                            self.incoming(node).map(|from| ranks[from] / f64::from(self.degrees[from])).sum();
                        (1.0 - damping) / n as f64 + damping * inflow
                    })
                    .collect();
            }
            ranks
        }
    }
    let starts: Vec<_> = (0..=LEN as u32).map(|node| node * 3 - node % 3).collect();
    let graph =
        Graph { sources: (0..starts[LEN]).map(|k| k * k % LEN as u32).collect(), starts, degrees: vec![3; LEN] };
    matches_plain(|| graph.ranks(0.85, 3));
}

#[test]
fn option_pricing() {
    struct Xorshift(u64);
    impl Xorshift {
        fn seeded(seed: u64) -> Self {
            Self(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1)
        }
        fn next(&mut self) -> f64 {
            self.0 ^= self.0 << 13;
            self.0 ^= self.0 >> 7;
            self.0 ^= self.0 << 17;
            (self.0 >> 11) as f64 / (1u64 << 53) as f64
        }
        fn normal(&mut self) -> f64 {
            std::iter::repeat_with(|| self.next()).take(12).sum::<f64>() - 6.0
        }
    }
    #[derive(Clone, Copy)]
    enum Contract {
        Call { strike: f64 },
        KnockOut { strike: f64, barrier: f64 },
    }
    #[offload]
    fn payoffs(contract: Contract, spot: f64, volatility: f64, days: usize, paths: u64) -> Vec<f64> {
        let step = volatility / (days as f64).sqrt();
        let mut payoffs = Vec::new();
        #[parallel]
        for path in 0..paths {
            let mut random = Xorshift::seeded(path);
            let (mut price, mut peak) = (spot, spot);
            for _ in 0..days {
                price *= 1.0 + step * random.normal();
                peak = peak.max(price);
            }
            payoffs.push(match contract {
                Contract::KnockOut { barrier, .. } if peak >= barrier => 0.0,
                Contract::Call { strike } | Contract::KnockOut { strike, .. } => (price - strike).max(0.0),
            });
        }
        payoffs
    }
    let contracts = [Contract::Call { strike: 95.0 }, Contract::KnockOut { strike: 95.0, barrier: 115.0 }];
    matches_plain(|| contracts.map(|contract| payoffs(contract, 100.0, 0.2, 5, 40)));
}

#[test]
fn game_of_life() {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(u8)]
    enum Cell {
        Dead = 0,
        Alive = 1,
    }
    #[derive(Debug)]
    struct Universe {
        width: u32,
        height: u32,
        cells: Vec<Cell>,
    }
    impl Universe {
        fn index(&self, row: u32, column: u32) -> usize {
            (row * self.width + column) as usize
        }
        fn neighbours(&self, row: u32, column: u32) -> u8 {
            let mut count = 0;
            for down in [self.height - 1, 0, 1].iter().cloned() {
                for right in [self.width - 1, 0, 1].iter().cloned() {
                    if down == 0 && right == 0 {
                        continue;
                    }
                    count += self.cells[self.index((row + down) % self.height, (column + right) % self.width)] as u8;
                }
            }
            count
        }
        #[offload]
        fn tick(&mut self) {
            let mut next = self.cells.clone();
            #[parallel]
            for row in 0..self.height {
                for column in 0..self.width {
                    let at = self.index(row, column);
                    next[at] = match (self.cells[at], self.neighbours(row, column)) {
                        (Cell::Alive, n) if n < 2 || n > 3 => Cell::Dead,
                        (Cell::Dead, 3) => Cell::Alive,
                        (otherwise, _) => otherwise,
                    };
                }
            }
            self.cells = next;
        }
    }
    matches_plain(|| {
        let cells = ints(63).into_iter().map(|x| if x > 10 { Cell::Alive } else { Cell::Dead }).collect();
        let mut universe = Universe { width: 9, height: 7, cells };
        universe.tick();
        universe.tick();
        universe
    });
}

#[test]
fn motif_scores() {
    #[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
    struct Hit {
        score: i32,
        position: usize,
    }
    fn code(base: u8) -> Option<usize> {
        b"ACGT".iter().position(|&known| known == base.to_ascii_uppercase())
    }
    fn score(window: &[u8], motif: &[[i32; 4]]) -> Option<i32> {
        let mut total = 0;
        for (&base, weights) in window.iter().zip(motif) {
            total += weights[code(base)?];
        }
        Some(total)
    }
    #[offload]
    fn best_hits(reads: &[&[u8]], motif: &[[i32; 4]]) -> Vec<Option<Hit>> {
        reads
            .iter()
            .map(|read| {
                let hits = read.windows(motif.len()).enumerate();
                hits.filter_map(|(position, window)| Some(Hit { score: score(window, motif)?, position }))
                    .max_by_key(|hit| hit.score)
            })
            .collect()
    }
    let genome: Vec<_> = ints(200).into_iter().map(|x| b"ACGTacgtN"[x.rem_euclid(9) as usize]).collect();
    let reads: Vec<_> = (0..40).map(|k| &genome[k * 4..][..k % 13]).collect();
    matches_plain(|| best_hits(&reads, &[[3, -1, 0, 2], [-2, 4, 1, 0], [0, 0, 5, -3]]));
}
