//! A cloud of stars falls together under its own gravity. The vector type and its operators need no attribute.
//!
//! `cargo run --release --example nbody`

use std::ops::{Add, Mul, Sub};

use offload_rt::offload;
use offload_suite::{Random, race};

const STARS: usize = 8192;
const STEPS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
struct Vector {
    x: f32,
    y: f32,
    z: f32,
}

const ZERO: Vector = Vector { x: 0.0, y: 0.0, z: 0.0 };

impl Vector {
    fn squared(self) -> f32 {
        self.x * self.x + self.y * self.y + self.z * self.z
    }
}

impl Add for Vector {
    type Output = Vector;
    fn add(self, other: Vector) -> Vector {
        Vector { x: self.x + other.x, y: self.y + other.y, z: self.z + other.z }
    }
}

impl Sub for Vector {
    type Output = Vector;
    fn sub(self, other: Vector) -> Vector {
        self + other * -1.0
    }
}

impl Mul<f32> for Vector {
    type Output = Vector;
    fn mul(self, by: f32) -> Vector {
        Vector { x: self.x * by, y: self.y * by, z: self.z * by }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Star {
    position: Vector,
    velocity: Vector,
    mass: f32,
}

/// The acceleration that `star` causes at `position`. It is softened, so a star does not pull itself.
fn pull(star: &Star, position: Vector) -> Vector {
    let towards = star.position - position;
    let squared = towards.squared() + 1e-3;
    towards * (star.mass / (squared * squared.sqrt()))
}

#[offload]
fn advance(stars: &mut [Star], steps: usize, dt: f32) {
    for _ in 0..steps {
        for i in 0..stars.len() {
            let acceleration = stars.iter().fold(ZERO, |sum, other| sum + pull(other, stars[i].position));
            stars[i].velocity = stars[i].velocity + acceleration * dt;
        }
        for star in stars.iter_mut() {
            star.position = star.position + star.velocity * dt;
        }
    }
}

fn radius(stars: &[Star]) -> f32 {
    stars.iter().map(|star| star.mass * star.position.squared()).sum::<f32>().sqrt()
}

fn main() {
    let at_rest =
        |&[x, y, z]: &[f32; 3]| Star { position: Vector { x, y, z }, velocity: ZERO, mass: 1.0 / STARS as f32 };
    let cloud: Vec<Star> = Random(1).floats(3 * STARS, -1.0, 1.0).as_chunks().0.iter().map(at_rest).collect();

    println!("{STARS} stars, {STEPS} steps");
    let (plain, stars) = race(|| {
        let mut stars = cloud.clone();
        advance(&mut stars, STEPS, 0.1);
        stars
    });
    assert!(plain == stars, "the results differ");
    println!("The cloud's radius went from {:.3} to {:.3}. The results are identical.", radius(&cloud), radius(&stars));
}
