//! Puts the layers together. Every array is a `Buffer`, so with a GPU all stay there, and only a token comes back.

use offload_rt::Buffer;

use crate::layers::{Heads, add, attend, embed, gate, likeliest, normalise, product, remember, rotate};
use crate::weights::Weight;

#[derive(Clone, Copy)]
pub struct Shape {
    pub layers: usize,
    pub width: usize,
    pub hidden: usize,
    pub heads: Heads,
    pub vocabulary: usize,
    /// Whether the embeddings also give the logits.
    pub is_tied: bool,
    pub epsilon: f32,
    /// The longest wavelength of the rotations.
    pub theta: f32,
}

struct Layer<W: Weight> {
    attention_gain: Buffer<f32>,
    to_queries: Buffer<W>,
    to_keys: Buffer<W>,
    to_values: Buffer<W>,
    from_heads: Buffer<W>,
    hidden_gain: Buffer<f32>,
    to_gates: Buffer<W>,
    to_hidden: Buffer<W>,
    from_hidden: Buffer<W>,
    keys: Buffer<f32>,
    values: Buffer<f32>,
}

pub struct Model<W: Weight> {
    shape: Shape,
    embeddings: Buffer<W>,
    layers: Vec<Layer<W>>,
    last_gain: Buffer<f32>,
    to_logits: Option<Buffer<W>>,
    /// How many tokens the layers remember.
    pub past: usize,
}

fn zeros<T: Copy + Default>(len: usize) -> Buffer<T> {
    vec![T::default(); len].into()
}

impl<W: Weight> Model<W> {
    /// A model for up to `context` tokens. `tensor` gives the numbers with a name and a shape.
    pub fn new<E>(
        shape: Shape,
        context: usize,
        tensor: impl Fn(&str, &[usize]) -> Result<Vec<f32>, E>,
    ) -> Result<Self, E> {
        let Shape { width, hidden, heads, vocabulary, .. } = shape;
        let (all, shared) = (heads.count * heads.size, heads.shared * heads.size);
        let gain = |name: &str| tensor(&format!("{name}.weight"), &[width]).map(Buffer::from);
        let matrix = |name: &str, outputs, inputs| {
            let values = tensor(&format!("{name}.weight"), &[outputs, inputs])?;
            Ok(values.chunks_exact(W::LEN).map(W::from_floats).collect())
        };
        let layer = |number| {
            let name = |part| format!("model.layers.{number}.{part}");
            Ok(Layer {
                attention_gain: gain(&name("input_layernorm"))?,
                to_queries: matrix(&name("self_attn.q_proj"), all, width)?,
                to_keys: matrix(&name("self_attn.k_proj"), shared, width)?,
                to_values: matrix(&name("self_attn.v_proj"), shared, width)?,
                from_heads: matrix(&name("self_attn.o_proj"), width, all)?,
                hidden_gain: gain(&name("post_attention_layernorm"))?,
                to_gates: matrix(&name("mlp.gate_proj"), hidden, width)?,
                to_hidden: matrix(&name("mlp.up_proj"), hidden, width)?,
                from_hidden: matrix(&name("mlp.down_proj"), width, hidden)?,
                keys: zeros(context * shared),
                values: zeros(context * shared),
            })
        };
        Ok(Model {
            shape,
            embeddings: matrix("model.embed_tokens", vocabulary, width)?,
            layers: (0..shape.layers).map(layer).collect::<Result<_, E>>()?,
            last_gain: gain("model.norm")?,
            to_logits: (!shape.is_tied).then(|| matrix("lm_head", vocabulary, width)).transpose()?,
            past: 0,
        })
    }

    /// Reads one or more further tokens, and gives the likeliest to follow.
    pub fn next(&mut self, tokens: &[u32]) -> u32 {
        likeliest(&self.logits(tokens)) as u32
    }

    pub fn logits(&mut self, tokens: &[u32]) -> Buffer<f32> {
        let (Shape { width, hidden, heads, vocabulary, epsilon, .. }, n) = (self.shape, tokens.len());
        let (all, shared, turns) = (heads.count * heads.size, heads.shared * heads.size, self.turns(n));
        let [mut x, mut y, mut queries, mut means, mut keys, mut values, mut gates, mut inner] =
            [width, width, all, all, shared, shared, hidden, hidden].map(|len| zeros(n * len));
        let [mut y_room, mut means_room, mut inner_room] = [width, all, hidden].map(|len| zeros(n * len / W::LEN));

        for (t, &token) in tokens.iter().enumerate() {
            embed(width, token as usize, &self.embeddings, t, &mut x);
        }
        for layer in &mut self.layers {
            normalise(epsilon, &layer.attention_gain, 0, &x, &mut y);
            let input = W::input(&y, &mut y_room);
            product(n, &layer.to_queries, input, &mut queries);
            product(n, &layer.to_keys, input, &mut keys);
            product(n, &layer.to_values, input, &mut values);
            rotate(n, heads.size, &turns, &mut queries);
            rotate(n, heads.size, &turns, &mut keys);
            remember(self.past * shared, &keys, &mut layer.keys);
            remember(self.past * shared, &values, &mut layer.values);
            attend(heads, self.past, &queries, &layer.keys, &layer.values, &mut means);
            product(n, &layer.from_heads, W::input(&means, &mut means_room), &mut y);
            add(&y, &mut x);

            normalise(epsilon, &layer.hidden_gain, 0, &x, &mut y);
            let input = W::input(&y, &mut y_room);
            product(n, &layer.to_gates, input, &mut gates);
            product(n, &layer.to_hidden, input, &mut inner);
            gate(&gates, &mut inner);
            product(n, &layer.from_hidden, W::input(&inner, &mut inner_room), &mut y);
            add(&y, &mut x);
        }
        self.past += n;

        let (mut last, mut room, mut logits) = (zeros(width), zeros(width / W::LEN), zeros(vocabulary));
        normalise(epsilon, &self.last_gain, n - 1, &x, &mut last);
        product(1, self.to_logits.as_ref().unwrap_or(&self.embeddings), W::input(&last, &mut room), &mut logits);
        logits
    }

    /// The cosine and the sine of each angle, for that many further tokens.
    fn turns(&self, tokens: usize) -> Buffer<[f32; 2]> {
        let half = self.shape.heads.size / 2;
        let speeds = Vec::from_iter((0..half).map(|i| 1.0 / self.shape.theta.powf(i as f32 / half as f32)));
        let angles = (self.past..self.past + tokens).flat_map(|at| speeds.iter().map(move |speed| at as f32 * speed));
        angles.map(|angle| [angle.cos(), angle.sin()]).collect()
    }
}
