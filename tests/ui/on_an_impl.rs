use offload_rt::offload;

pub struct Grid(pub Vec<f32>);

#[offload]
impl Grid {
    pub fn clear(&mut self) {
        self.0.fill(0.0);
    }
}

fn main() {}
