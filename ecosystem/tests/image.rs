//! The image crate's buffers and iterators over pixels.

use image::{GrayImage, ImageBuffer, Luma, Pixel, Rgb, RgbImage, Rgba};
use offload_rt::offload;
use offload_suite::matches_plain;

fn picture(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| Rgb([(x * 6) as u8, (x * y) as u8, (y * 8) as u8]))
}

const SIZES: [(u32, u32); 4] = [(45, 31), (1, 9), (9, 1), (0, 0)];

#[test]
fn pixels_by_position() {
    #[offload]
    fn edges(from: &RgbImage) -> GrayImage {
        let mut out = GrayImage::new(from.width(), from.height());
        #[parallel]
        for y in 1..from.height() {
            for x in 1..from.width() {
                let here = from.get_pixel(x, y)[1];
                out.put_pixel(x, y, Luma([here.abs_diff(from.get_pixel(x - 1, y)[1]).max(from[(x, y - 1)].0[1])]));
            }
        }
        out
    }
    matches_plain(|| SIZES.map(|(width, height)| edges(&picture(width, height))));
}

#[test]
fn pixels_in_order_and_by_rows() {
    #[offload]
    fn run(from: &RgbImage, grey: &mut GrayImage, tinted: &mut RgbImage) {
        #[parallel]
        for (to, pixel) in grey.pixels_mut().zip(from.pixels()) {
            *to = pixel.to_luma();
        }
        #[parallel]
        for (y, row) in tinted.rows_mut().enumerate() {
            for pixel in row {
                pixel.apply(|channel| channel.saturating_add(y as u8));
            }
        }
    }
    matches_plain(|| {
        SIZES.map(|(width, height)| {
            let (mut grey, mut tinted) = (GrayImage::new(width, height), picture(width, height));
            run(&picture(width, height), &mut grey, &mut tinted);
            (grey, tinted)
        })
    });
}

#[test]
fn pixels_with_their_positions() {
    #[offload]
    fn mirror(from: &RgbImage, out: &mut RgbImage) {
        #[parallel]
        for (x, y, pixel) in out.enumerate_pixels_mut() {
            let Rgb([r, g, _]) = *from.get_pixel(from.width() - 1 - x, y);
            *pixel = Rgb([r, g, (x + 3 * y) as u8]);
        }
    }
    #[offload]
    fn turn(from: &RgbImage, out: &mut RgbImage) {
        #[parallel]
        for (x, y, pixel) in from.enumerate_pixels() {
            out.put_pixel(y, x, *pixel);
        }
    }
    matches_plain(|| {
        SIZES.map(|(width, height)| {
            let (mut mirrored, mut turned) = (RgbImage::new(width, height), RgbImage::new(height, width));
            mirror(&picture(width, height), &mut mirrored);
            turn(&picture(width, height), &mut turned);
            (mirrored, turned)
        })
    });
}

#[test]
fn a_picture_from_a_closure() {
    #[offload]
    fn rings(width: u32, height: u32) -> ImageBuffer<Rgba<u8>, Vec<u8>> {
        ImageBuffer::from_fn(width, height, |x, y| Rgba([((x * x + y * y) as f32).sqrt() as u8, x as u8, y as u8, 255]))
    }
    matches_plain(|| SIZES.map(|(width, height)| rings(width, height)));
}
