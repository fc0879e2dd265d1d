#!/usr/bin/env python3
"""Check that the example `llm` answers as Hugging Face's `transformers` does, in f32. It needs that and PyTorch."""

import subprocess
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import suite

MODEL, TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", 50
PROMPTS = [
    "Why is the sky blue?",
    "Write a Python function that sorts a list.",
    "Erzähle eine Geschichte über Füchse 🦊",
]


def main() -> int:
    example = suite.cargo(["build", "--features=llm", "--example=llm"], "llm", suite.OUTPUT / "llm")
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    differences = 0
    for prompt in PROMPTS:
        chat = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        tokens = model.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        expected = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False) + "\n"
        answer = subprocess.check_output([example, "--weights=f32", f"--tokens={TOKENS}", prompt], text=True)
        print(f"{len(tokens)} tokens", "are the same" if answer == expected else f"differ: {answer!r}, {expected!r}")
        differences += answer != expected
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
