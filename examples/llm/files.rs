//! Reads a model in Hugging Face's format, from a folder or from the hub.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::{bf16, f16};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFRepositorySync, RepoTypeModel};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer};

use crate::layers::Heads;
use crate::model::{Model, Shape};
use crate::weights::Weight;

pub struct Files {
    name: String,
    hub: Option<HFRepositorySync<RepoTypeModel>>,
}

struct Bar(ProgressBar);

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => self.0.set_length(*total_bytes),
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| self.0.set_position(file.bytes_completed))
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, .. }) => {
                self.0.set_position(*bytes_completed)
            }
            _ => {}
        }
    }
}

/// `config.json`
#[derive(Deserialize)]
pub struct Config {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    #[serde(default)]
    tie_word_embeddings: bool,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    #[serde(default)]
    rope_parameters: Value,
    pub max_position_embeddings: usize,
    #[serde(default)]
    eos_token_id: Value,
}

impl Config {
    pub fn ends_answer(&self, token: u32) -> bool {
        self.eos_token_id == token || self.eos_token_id.as_array().is_some_and(|all| all.contains(&token.into()))
    }

    fn shape(&self) -> Result<Shape> {
        let (count, width) = (self.num_attention_heads, self.hidden_size);
        let shared = self.num_key_value_heads.unwrap_or(count);
        ensure!(count > 0 && count.is_multiple_of(shared), "{count} heads cannot share {shared} keys evenly");
        let size = self.head_dim.unwrap_or(width / count);
        ensure!(width > 0 && size > 0 && size.is_multiple_of(2), "heads of {size} elements cannot be rotated in pairs");
        let theta = self.rope_theta.or(self.rope_parameters["rope_theta"].as_f64().map(|theta| theta as f32));
        Ok(Shape {
            layers: self.num_hidden_layers,
            width,
            hidden: self.intermediate_size,
            heads: Heads { count, shared, size },
            vocabulary: self.vocab_size,
            is_tied: self.tie_word_embeddings,
            epsilon: self.rms_norm_eps,
            theta: theta.unwrap_or(10_000.0),
        })
    }
}

impl Files {
    pub fn new(name: &str) -> Result<Files> {
        let (owner, own) = hf_hub::split_id(name);
        let hub = if Path::new(name).is_dir() { None } else { Some(HFClientSync::new()?.model(owner, own)) };
        Ok(Files { name: name.into(), hub })
    }

    fn path(&self, file: &str) -> Result<PathBuf> {
        let Some(hub) = &self.hub else { return Ok(Path::new(&self.name).join(file)) };
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}")?;
        let bar = ProgressBar::no_length()
            .with_style(style)
            .with_message(file.to_owned())
            .with_finish(ProgressFinish::AndClear);
        let path = hub.download_file().filename(file).progress(Bar(bar)).send();
        path.with_context(|| format!("{} is not a folder, and the hub did not give its {file}", self.name))
    }

    fn read(&self, file: &str) -> Result<Vec<u8>> {
        let path = self.path(file)?;
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T> {
        let bytes = self.read(file)?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(text).with_context(|| format!("cannot understand the {file} of {}", self.name))
    }

    pub fn config(&self) -> Result<Config> {
        let all: Value = self.json("config.json")?;
        ensure!(
            all["model_type"] == "llama",
            "{} is a {} model, and only \"llama\" is supported",
            self.name,
            all["model_type"]
        );
        for (setting, supported) in [
            ("/hidden_act", Value::from("silu")),
            ("/attention_bias", false.into()),
            ("/mlp_bias", false.into()),
            ("/rope_scaling", Value::Null),
            ("/rope_parameters/rope_type", "default".into()),
            ("/quantization_config", Value::Null),
        ] {
            let value = all.pointer(setting).unwrap_or(&supported);
            ensure!(*value == supported, "{} has {} = {value}, which is not supported", self.name, &setting[1..]);
        }
        self.json("config.json")
    }

    pub fn model<W: Weight>(&self, config: &Config, context: usize) -> Result<Model<W>> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: HashMap<String, String>,
        }
        // A large model comes in several files, with an index.
        let files = self.read("model.safetensors").map(|whole| vec![whole]).or_else(|error| {
            let Index { weight_map } = self.json("model.safetensors.index.json").map_err(|_| error)?;
            BTreeSet::from_iter(weight_map.values()).into_iter().map(|file| self.read(file)).collect()
        })?;
        let files = files.iter().map(|bytes| SafeTensors::deserialize(bytes)).collect::<Result<Vec<_>, _>>();
        let files = files.with_context(|| format!("the weights of {} are damaged", self.name))?;

        Model::new(config.shape()?, context, |name, shape| {
            let tensor = files.iter().find_map(|file| file.tensor(name).ok());
            let tensor = tensor.with_context(|| format!("{} has no tensor {name}", self.name))?;
            ensure!(tensor.shape() == shape, "{name} has the shape {:?}, and not {shape:?}", tensor.shape());
            ensure!(
                shape[shape.len() - 1].is_multiple_of(W::LEN),
                "the rows of {name} are no whole blocks of {}",
                W::LEN
            );
            let pairs = || tensor.data().as_chunks().0.iter().copied();
            Ok(match tensor.dtype() {
                Dtype::BF16 => pairs().map(|bytes| bf16::from_le_bytes(bytes).to_f32()).collect(),
                Dtype::F16 => pairs().map(|bytes| f16::from_le_bytes(bytes).to_f32()).collect(),
                Dtype::F32 => tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
                other => bail!("{name} holds {other}, which is not supported"),
            })
        })
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let path = self.path("tokenizer.json")?;
        tokenizers::from_file(&path).map_err(|error| anyhow!("cannot read {}: {error}", path.display()))
    }

    /// The tokens of `prompt`, as the user's turn in a chat if the model has a template for that.
    pub fn tokens(&self, tokenizer: &Tokenizer, config: &Config, prompt: &str) -> Result<Vec<u32>> {
        let settings: Value = self.json("tokenizer_config.json")?;
        let template = settings["chat_template"].as_str().map(str::to_owned);
        let template = template.or_else(|| String::from_utf8(self.read("chat_template.jinja").ok()?).ok());
        let render = |template: &String| {
            let special = |name: &str| settings[name].as_str().or(settings[name]["content"].as_str());
            let syntax = minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?;
            let mut jinja = minijinja::Environment::new();
            jinja.set_syntax(syntax);
            let chat = minijinja::context! {
                messages => vec![minijinja::context! { role => "user", content => prompt }],
                add_generation_prompt => true,
                bos_token => special("bos_token"),
                eos_token => special("eos_token"),
            };
            jinja.render_str(template, chat)
        };
        let chat = template.as_ref().map(render).transpose().context("the chat template is not supported")?;
        let mut options = EncodeOptions::default();
        options.add_special_tokens = chat.is_none();
        let encoded =
            tokenizer.encode(chat.as_deref().unwrap_or(prompt), &options).wait().map_err(|error| anyhow!(error))?;
        let tokens = encoded[0].ids().to_vec();
        ensure!(!tokens.is_empty(), "the prompt is empty");
        ensure!(
            tokens.iter().all(|&it| (it as usize) < config.vocab_size),
            "the tokenizer has more words than the model"
        );
        Ok(tokens)
    }
}
