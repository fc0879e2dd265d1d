//! Smooths a picture and keeps its edges, with a bilateral filter on image's buffers.
//!
//! `cargo run --release -p offload-ecosystem --example smooth photo.png [smooth.png]`

use std::process::ExitCode;

use image::{Rgb, RgbImage};
use offload_rt::offload;
use offload_suite::race;

const RADIUS: i32 = 4;

/// Each pixel becomes a mean of its neighbours, in which those count most that are near and of a like colour.
#[offload]
fn smooth(photo: &RgbImage) -> RgbImage {
    let (width, height) = photo.dimensions();
    let mut out = RgbImage::new(width, height);
    for (x, y, pixel) in out.enumerate_pixels_mut() {
        let own = photo.get_pixel(x, y).0.map(f32::from);
        let (mut sums, mut total) = ([0.0; 3], 0.0);
        for dy in -RADIUS..=RADIUS {
            for dx in -RADIUS..=RADIUS {
                let column = x.saturating_add_signed(dx).min(width - 1);
                let row = y.saturating_add_signed(dy).min(height - 1);
                let other = photo.get_pixel(column, row).0.map(f32::from);
                let contrast: f32 = own.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum();
                let weight = 1.0 / (1.0 + (dx * dx + dy * dy) as f32 / 8.0 + contrast / 200.0).powi(2);
                sums.iter_mut().zip(other).for_each(|(sum, channel)| *sum += weight * channel);
                total += weight;
            }
        }
        *pixel = Rgb(sums.map(|sum| (sum / total).round() as u8));
    }
    out
}

fn convert(from: &str, to: &str) -> Result<(), String> {
    let photo = image::open(from).map_err(|error| format!("cannot read {from}: {error}"))?.into_rgb8();
    let (plain, smoothed) = race(|| smooth(&photo));
    assert!(plain == smoothed, "the results differ");
    smoothed.save(to).map_err(|error| format!("cannot write {to}: {error}"))?;
    println!("Wrote {to}.");
    Ok(())
}

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let done = match arguments.next() {
        Some(from) => convert(&from, &arguments.next().unwrap_or("smooth.png".into())),
        None => Err("name a PNG file".into()),
    };
    done.inspect_err(|message| eprintln!("error: {message}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
