//! Turns a photo into an oil painting with Kuwahara's filter, which flattens areas and keeps their edges.
//!
//! `cargo run --release --example photo photo.png [painting.png]`

use std::process::ExitCode;

use offload_rt::offload;
use offload_suite::race;

const RADIUS: usize = 6;
const AREA: u32 = ((RADIUS + 1) * (RADIUS + 1)) as u32;

/// Each pixel takes the mean colour of the most even of the four squares that have it as a corner.
#[offload]
fn paint(width: usize, height: usize, photo: &[[u8; 3]], painting: &mut [[u8; 3]]) {
    for y in 0..height {
        for x in 0..width {
            let mut least_spread = u32::MAX;
            let mut colour = [0; 3];
            for (up, left) in [(0, 0), (0, RADIUS), (RADIUS, 0), (RADIUS, RADIUS)] {
                let (mut red, mut green, mut blue, mut squares) = (0, 0, 0, 0);
                for dy in 0..=RADIUS {
                    for dx in 0..=RADIUS {
                        let row = (y + dy).saturating_sub(up).min(height - 1);
                        let column = (x + dx).saturating_sub(left).min(width - 1);
                        let [r, g, b] = photo[row * width + column];
                        let (r, g, b) = (u32::from(r), u32::from(g), u32::from(b));
                        (red, green, blue) = (red + r, green + g, blue + b);
                        squares += r * r + g * g + b * b;
                    }
                }
                let spread = AREA * squares - (red * red + green * green + blue * blue);
                if spread < least_spread {
                    least_spread = spread;
                    colour = [(red / AREA) as u8, (green / AREA) as u8, (blue / AREA) as u8];
                }
            }
            painting[y * width + x] = colour;
        }
    }
}

fn convert(from: &str, to: &str) -> Result<(), String> {
    let photo = image::open(from).map_err(|error| format!("cannot read {from}: {error}"))?.into_rgb8();
    let (width, height) = photo.dimensions();
    let (pixels, _) = photo.as_chunks::<3>();
    let (plain, painting) = race(|| {
        let mut painting = vec![[0; 3]; pixels.len()];
        paint(width as usize, height as usize, pixels, &mut painting);
        painting
    });
    assert!(plain == painting, "the results differ");
    let saved = image::save_buffer(to, painting.as_flattened(), width, height, image::ColorType::Rgb8);
    saved.map_err(|error| format!("cannot write {to}: {error}"))?;
    println!("Wrote {to}.");
    Ok(())
}

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let done = match arguments.next() {
        Some(from) => convert(&from, &arguments.next().unwrap_or("painting.png".into())),
        None => Err("name a PNG file, as in: cargo run --release --example photo photo.png".into()),
    };
    done.inspect_err(|message| eprintln!("error: {message}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
