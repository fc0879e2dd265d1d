//! A language model in plain loops: `layers.rs` has them all.
//!
//! `cargo run --release --features llm --example llm -- "Why is the sky blue?"`

mod files;
mod layers;
mod model;
mod weights;

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use clap::{Parser, ValueEnum};
use tokenizers::DecodeOptions;

use files::{Config, Files};
use weights::{Block, Weight};

/// Answers a prompt, always with the likeliest token.
#[derive(Parser)]
struct Options {
    #[arg(required_unless_present = "time")]
    prompt: Option<String>,
    /// A Llama-style model: its name on Hugging Face, or a folder
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    #[arg(long, default_value = "bf16")]
    weights: Format,
    /// The most tokens of the answer
    #[arg(long, default_value_t = 256)]
    tokens: usize,
    /// Instead, print the tokens a second for a prompt of that many tokens and for as many single ones, so many times
    #[arg(long, value_name = "TIMES")]
    time: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    F32,
    Bf16,
    /// 8-bit blocks of 32 with a scale
    Q8,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let files = Files::new(&options.model)?;
    let run = match options.weights {
        Format::F32 => run::<f32>,
        Format::Bf16 => run::<half::bf16>,
        Format::Q8 => run::<Block>,
    };
    run(&files, &files.config()?, &options)
}

fn run<W: Weight>(files: &Files, config: &Config, options: &Options) -> Result<()> {
    match options.time {
        Some(times) => time::<W>(files, config, options.tokens, times),
        None => answer::<W>(files, config, options.prompt.as_deref().unwrap_or_default(), options.tokens),
    }
}

fn answer<W: Weight>(files: &Files, config: &Config, prompt: &str, most: usize) -> Result<()> {
    let (tokenizer, limit) = (files.tokenizer()?, config.max_position_embeddings);
    let prompt = files.tokens(&tokenizer, config, prompt)?;
    ensure!(prompt.len() < limit, "the prompt has {} tokens, and the model takes fewer than {limit}", prompt.len());
    let most = most.min(limit - prompt.len());
    let mut model = files.model::<W>(config, prompt.len() + most)?;
    let (mut text, mut out) = (tokenizer.decode_stream(Vec::new(), DecodeOptions::default()), std::io::stdout());

    let start = Instant::now();
    let mut token = model.next(&prompt);
    let (reading, mut count) = (start.elapsed(), 0);
    while count < most && !config.ends_answer(token) {
        write!(out, "{}", text.step(&[token]).map_err(|error| anyhow!(error))?.unwrap_or_default())?;
        out.flush()?;
        (token, count) = (model.next(&[token]), count + 1);
    }
    writeln!(out)?;
    for (what, count, time) in [("prompt", prompt.len(), reading), ("answer", count, start.elapsed() - reading)] {
        eprintln!("{what}: {count} tokens, {:.1} a second", count as f64 / time.as_secs_f64());
    }
    Ok(())
}

/// As `llama-bench` does it: both parts start with nothing remembered.
fn time<W: Weight>(files: &Files, config: &Config, tokens: usize, times: usize) -> Result<()> {
    ensure!((1..=config.max_position_embeddings).contains(&tokens), "the model does not take {tokens} tokens");
    let (mut model, prompt) = (files.model::<W>(config, tokens)?, Vec::from_iter((0..tokens as u32).map(|at| at % 50)));
    for _ in 0..times {
        let [whole, single] = [tokens, 1].map(|at_once| {
            model.past = 0;
            let start = Instant::now();
            prompt.chunks(at_once).for_each(|some| _ = model.next(some));
            tokens as f64 / start.elapsed().as_secs_f64()
        });
        println!("{whole:.1}\t{single:.1}");
    }
    Ok(())
}
