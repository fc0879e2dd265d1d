use offload_rt::offload;

pub mod geometry {
    pub struct Point(f32, f32);

    impl Point {
        pub fn length(&self) -> f32 {
            (self.0 * self.0 + self.1 * self.1).sqrt()
        }
    }
}

#[offload]
pub fn lengths(points: &[geometry::Point], x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] = points[i].length();
    }
}

fn main() {}
