#!/usr/bin/env python3
"""Time the example `llm` beside llama.cpp, on the same model and cores. It needs `pip install gguf huggingface_hub`."""

import argparse
import json
import os
import subprocess
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

import suite

FORMATS = {
    "f32": gguf.GGMLQuantizationType.F32,
    "bf16": gguf.GGMLQuantizationType.BF16,
    "q8": gguf.GGMLQuantizationType.Q8_0,
}
TOKENS, REPEATS = 128, 2
# Tokens a second for a prompt, and for decoding.
Speeds = tuple[float, ...]


def convert(model: Path, weights: str, to: Path) -> None:
    """Write a model of bf16 weights for llama-bench, which needs no tokenizer."""
    config, writer = json.loads((model / "config.json").read_text()), gguf.GGUFWriter(to, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with gguf.utility.SafetensorsLocal(model / "model.safetensors") as tensors:
        for name, tensor in tensors.items():
            values = gguf.dequantize(tensor.mmap_bytes(), FORMATS["bf16"]).reshape(tensor.shape)
            kind = FORMATS[weights if values.ndim > 1 else "f32"]
            own = names.get_name(name, try_suffixes=[".weight"])
            writer.add_tensor(str(own), np.ascontiguousarray(gguf.quantize(values, kind)), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_peer(program: Path, model: Path) -> list[Speeds]:
    """With and without its flash attention."""
    options = {"-m": model, "-p": TOKENS, "-n": TOKENS, "-r": REPEATS, "-t": len(os.sched_getaffinity(0)), "-fa": "0,1"}
    command = [str(program), "-o", "json", *(str(word) for option in options.items() for word in option)]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return [tuple(max(max(row["samples_ts"]) for row in rows if row[part]) for part in ("n_prompt", "n_gen"))]


def time_ours(program: Path, model: Path, weights: str) -> list[Speeds]:
    command = [str(program), f"--model={model}", f"--weights={weights}", f"--tokens={TOKENS}", f"--time={2 * REPEATS}"]
    lines = subprocess.check_output(command, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}, text=True).splitlines()
    return [tuple(map(float, line.split())) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="+", type=Path, metavar="LLAMA_BENCH", help="the fastest one counts")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=2, help="how often the programs take turns")
    args = parser.parse_args()
    model = Path(snapshot_download(args.model, allow_patterns=["config.json", "model.safetensors"]))
    example = suite.cargo(["build", "--features=llm", "--example=llm"], "llm", suite.OUTPUT / "llm")
    reader = suite.cargo(["build", "-p", "offload-bench", "--bin=bandwidth"], "bandwidth", suite.OUTPUT / "bandwidth")

    rows = []
    for weights in FORMATS:
        converted = suite.OUTPUT / f"{weights}.gguf"
        convert(model, weights, converted)
        size, ours, peers, rates = converted.stat().st_size, [], [], []
        for _ in range(args.rounds):
            ours += time_ours(example, model, weights)
            peers += [speeds for peer in args.peers for speeds in time_peer(peer, converted)]
            rates.append(float(subprocess.check_output([reader, str(size)])))
        converted.unlink()
        (prompt, decode), (their_prompt, their_decode) = (map(max, zip(*it, strict=True)) for it in (ours, peers))
        rows.append(
            [
                weights,
                *(f"{prompt:.0f}", f"{their_prompt:.0f}", prompt / their_prompt),
                *(f"{decode:.1f}", f"{their_decode:.1f}", decode / their_decode),
                f"{decode * size / max(rates):.0%} of {max(rates) / 1e9:.1f} GB/s",
            ]
        )
    suite.table(["tokens a second", "prompt", "llama.cpp", "gain", "decode", "llama.cpp", "gain", "bandwidth"], rows)


if __name__ == "__main__":
    main()
