//! Waves pass through two slits and interfere. The fields are `Buffer`s, so on a GPU they stay there between steps.
//!
//! `cargo run --release --example waves [picture.png]`

use std::io::{IsTerminal, stderr};

use offload_rt::{Buffer, offload};
use offload_suite::race;

const WIDTH: usize = 960;
const HEIGHT: usize = 600;
const STEPS: usize = 2000;

struct Tank {
    height: Buffer<f32>,
    before: Buffer<f32>,
    /// What is left of a wave after a step: nothing in the wall, and a little less than all near the rim.
    kept: Buffer<f32>,
}

impl Tank {
    fn new() -> Tank {
        let kept = (0..WIDTH * HEIGHT).map(|at| {
            let (y, x) = (at / WIDTH, at % WIDTH);
            let is_wall = (220..226).contains(&x) && !(40..60).contains(&y.abs_diff(HEIGHT / 2));
            let into_rim = 50usize.saturating_sub(x.min(y).min(WIDTH - 1 - x).min(HEIGHT - 1 - y)) as f32 / 50.0;
            if is_wall { 0.0 } else { 1.0 - 0.04 * into_rim * into_rim }
        });
        let calm = Buffer::from(vec![0.0; WIDTH * HEIGHT]);
        Tank { height: calm.clone(), before: calm, kept: kept.collect() }
    }

    /// Moves on by one step, while a paddle pushes one column.
    #[offload]
    fn step(&mut self, push: f32) {
        for y in 1..HEIGHT - 1 {
            for x in 1..WIDTH - 1 {
                let at = y * WIDTH + x;
                let here = self.height[at];
                let around =
                    self.height[at - 1] + self.height[at + 1] + self.height[at - WIDTH] + self.height[at + WIDTH];
                let speed = here - self.before[at] + 0.25 * (around - 4.0 * here) + if x == 60 { push } else { 0.0 };
                self.before[at] = if self.kept[at] > 0.0 { here + speed * self.kept[at] * self.kept[at] } else { 0.0 };
            }
        }
        std::mem::swap(&mut self.height, &mut self.before);
    }

    fn picture(&self) -> Vec<u8> {
        let colour = |(&height, &kept): (&f32, &f32)| {
            let light = 0.5 + 0.5 * (3.0 * height).tanh();
            if kept == 0.0 {
                [230, 140, 50]
            } else {
                [light.powi(3), light.powf(1.5), light.sqrt()].map(|c| (255.0 * c) as u8)
            }
        };
        self.height.iter().zip(&self.kept).flat_map(colour).collect()
    }
}

fn show_progress(done: usize) {
    if done.is_multiple_of(STEPS / 50) && stderr().is_terminal() {
        let bar = format!("[{:<50}] step {done} of {STEPS}", "#".repeat(50 * done / STEPS));
        eprint!("\r\x1b[K{}", if done < STEPS { &bar } else { "" });
    }
}

fn main() -> image::ImageResult<()> {
    let path = std::env::args().nth(1).unwrap_or("waves.png".into());
    let (plain, picture) = race(|| {
        let mut tank = Tank::new();
        for step in 0..STEPS {
            tank.step(0.1 * (step as f32 * 0.11).cos());
            show_progress(step + 1);
        }
        tank.picture()
    });
    assert!(plain == picture, "the results differ");
    image::save_buffer(&path, &picture, WIDTH as u32, HEIGHT as u32, image::ColorType::Rgb8)?;
    println!("Wrote {path}.");
    Ok(())
}
