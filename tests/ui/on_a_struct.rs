use offload_rt::offload;

#[offload]
pub struct Grid {
    pub cells: Vec<f32>,
}

fn main() {}
