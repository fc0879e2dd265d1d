//! Ray tracer with a trait, enum materials, Option with ? and let-else, borrowed hit records and bounded recursion
//! tolerance: 0

use offload_rt::offload;
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy)]
pub struct Vec3(f32, f32, f32);

impl Add for Vec3 {
    type Output = Vec3;
    fn add(self, o: Vec3) -> Vec3 {
        Vec3(self.0 + o.0, self.1 + o.1, self.2 + o.2)
    }
}

impl Sub for Vec3 {
    type Output = Vec3;
    fn sub(self, o: Vec3) -> Vec3 {
        self + o * -1.0
    }
}

impl Mul<f32> for Vec3 {
    type Output = Vec3;
    fn mul(self, k: f32) -> Vec3 {
        Vec3(self.0 * k, self.1 * k, self.2 * k)
    }
}

impl Vec3 {
    const SUN: Vec3 = Vec3(0.48, 0.8, 0.36);

    fn dot(self, o: Vec3) -> f32 {
        self.0 * o.0 + self.1 * o.1 + self.2 * o.2
    }

    fn unit(self) -> Vec3 {
        self * (1.0 / self.dot(self).sqrt())
    }
}

pub enum Surface {
    Matte(Vec3),
    Mirror { keep: f32 },
}

pub struct Ball {
    centre: Vec3,
    radius: f32,
    surface: Surface,
}

struct Ray {
    from: Vec3,
    dir: Vec3,
}

struct Hit<'a> {
    t: f32,
    ball: &'a Ball,
}

trait Shape {
    fn intersect(&self, ray: &Ray) -> Option<f32>;
}

impl Shape for Ball {
    fn intersect(&self, ray: &Ray) -> Option<f32> {
        let to_centre = self.centre - ray.from;
        let mid = to_centre.dot(ray.dir);
        let half_sq = self.radius * self.radius - (to_centre.dot(to_centre) - mid * mid);
        let half = (half_sq >= 0.0).then(|| half_sq.sqrt())?;
        [mid - half, mid + half].into_iter().find(|&t| t > 1e-2)
    }
}

fn nearest<'a>(scene: &'a [Ball], ray: &Ray) -> Option<Hit<'a>> {
    let mut found: Option<Hit> = None;
    for ball in scene {
        if let Some(t) = ball.intersect(ray) {
            if found.as_ref().map_or(true, |h| t < h.t) {
                found = Some(Hit { t, ball });
            }
        }
    }
    found
}

fn shade(scene: &[Ball], ray: &Ray, bounces: u32) -> Vec3 {
    let Some(Hit { t, ball }) = nearest(scene, ray) else {
        return Vec3(0.6, 0.7, 0.9) * (0.75 + 0.25 * ray.dir.1);
    };
    let from = ray.from + ray.dir * t;
    let normal = (from - ball.centre).unit();
    match ball.surface {
        Surface::Mirror { .. } if bounces == 0 => Vec3(0.0, 0.0, 0.0),
        Surface::Mirror { keep } => {
            let dir = ray.dir - normal * (2.0 * ray.dir.dot(normal));
            shade(scene, &Ray { from, dir }, bounces - 1) * keep
        }
        Surface::Matte(colour) => {
            let shadowed = scene.iter().any(|b| b.intersect(&Ray { from, dir: Vec3::SUN }).is_some());
            colour * (0.15 + if shadowed { 0.0 } else { normal.dot(Vec3::SUN).max(0.0) })
        }
    }
}

#[offload]
pub fn render(scene: &[Ball], rgb: &mut [u8], width: usize, height: usize) {
    rgb.chunks_mut(3 * width).enumerate().for_each(|(y, line)| {
        for (x, px) in line.chunks_exact_mut(3).enumerate() {
            let mut sum = Vec3(0.0, 0.0, 0.0);
            for (jx, jy) in [(0.25, 0.25), (0.75, 0.75)] {
                let dir =
                    Vec3(x as f32 + jx - width as f32 / 2.0, height as f32 / 2.0 - y as f32 - jy, -(height as f32));
                sum = sum + shade(scene, &Ray { from: Vec3(0.0, 1.0, 4.0), dir: dir.unit() }, 4);
            }
            let Vec3(r, g, b) = sum * 0.5;
            px.copy_from_slice(&[r, g, b].map(|c| (c.sqrt() * 255.0) as u8));
        }
    });
}

pub fn run() -> Vec<f64> {
    let mut r = Vec::new();
    for (width, height, balls) in [(1usize, 1usize, 0usize), (31, 17, 3), (97, 65, 11)] {
        let mut scene =
            vec![Ball { centre: Vec3(0.0, -50.0, 0.0), radius: 50.0, surface: Surface::Matte(Vec3(0.5, 0.6, 0.4)) }];
        scene.extend((0..balls).map(|i| Ball {
            centre: Vec3((i % 4) as f32 * 1.2 - 1.7, 0.5 + (i / 4) as f32 * 0.6, -((i / 4) as f32) * 1.3),
            radius: 0.4 + (i % 3) as f32 * 0.07,
            surface: if i % 2 == 1 {
                Surface::Mirror { keep: 0.85 }
            } else {
                Surface::Matte(Vec3(0.9, 0.08 * i as f32, 0.2))
            },
        }));
        let mut rgb = vec![0u8; 3 * width * height];
        render(&scene, &mut rgb, width, height);
        r.extend(rgb.iter().map(|&v| v as f64));
    }
    r
}
