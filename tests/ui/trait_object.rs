use offload_rt::offload;

pub trait Shape {
    fn area(&self) -> f32;
}

#[offload]
pub fn areas(shapes: &[Box<dyn Shape>], x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] = shapes[i].area();
    }
}

fn main() {}
