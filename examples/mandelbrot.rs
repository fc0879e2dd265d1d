//! Draws a valley of the Mandelbrot set.
//!
//! `cargo run --release --example mandelbrot [picture.png]`

use offload_rt::offload;
use offload_suite::race;

const WIDTH: usize = 1600;
const HEIGHT: usize = 1000;
const LIMIT: u32 = 1000;

/// How soon the point escapes, as a smooth number, or `None` if it does not.
fn escape_time(re: f64, im: f64) -> Option<f32> {
    let (mut x, mut y) = (0.0, 0.0);
    for step in 0..LIMIT {
        let squared: f64 = x * x + y * y;
        if squared > 1e4 {
            return Some(step as f32 - (squared as f32).log2().log2());
        }
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
    }
    None
}

fn shade(time: f32, phase: f32) -> u8 {
    (127.5 + 127.5 * (0.55 * time.max(0.0).sqrt() + phase).cos()) as u8
}

#[offload]
fn draw(centre: (f64, f64), pixel_size: f64, pixels: &mut [[u8; 3]]) {
    for y in 0..HEIGHT {
        for x in 0..WIDTH {
            let re = centre.0 + (x as f64 - WIDTH as f64 / 2.0) * pixel_size;
            let im = centre.1 - (y as f64 - HEIGHT as f64 / 2.0) * pixel_size;
            pixels[y * WIDTH + x] = match escape_time(re, im) {
                Some(time) => [shade(time, 0.0), shade(time, 0.6), shade(time, 1.2)],
                None => [0, 0, 0],
            };
        }
    }
}

fn main() -> image::ImageResult<()> {
    let path = std::env::args().nth(1).unwrap_or("mandelbrot.png".into());
    let (_, pixels) = race(|| {
        let mut pixels = vec![[0; 3]; WIDTH * HEIGHT];
        draw((-0.7453, 0.1127), 6e-6, &mut pixels);
        pixels
    });
    image::save_buffer(&path, pixels.as_flattened(), WIDTH as u32, HEIGHT as u32, image::ColorType::Rgb8)?;
    println!("Wrote {path}.");
    Ok(())
}
