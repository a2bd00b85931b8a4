#!/usr/bin/env python3
"""Writes tests/data/gpt2: a tiny GPT-2 with random weights, its tokenizer, and what transformers makes of them.

Needs transformers 5 and PyTorch. The files are checked in, so the tests need neither. expected.json holds:

    tokens   texts and their tokens
    greedy   prompts, and the tokens and the text that each grows to, computed in f64
    logits   a prompt, and the logits of the token that follows it
"""

import json
import pathlib
import shutil

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

from compare_gpt2 import AWKWARD_TEXTS, END_OF_TEXT

DATA = pathlib.Path(__file__).resolve().parent.parent / "tests" / "data" / "gpt2"
MODEL = DATA / "model"
VOCABULARY = 700
CONTEXT = 256
NEW_TOKENS = 40
PROMPTS = ["", "a", "The weaver's loom", "[1, 2]", "-織物 🧵", "It isn't 12 o'clock.\n\nWe'll wait" * 3]
# Rounding in f32 cannot overturn a lead this large.
LEAST_LEAD = 1e-3


def make_tokenizer():
    """Learns its merges with no rule for words, so that many cross the cuts that GPT-2's rule makes."""
    learner = ByteLevelBPETokenizer()
    learner.pre_tokenizer.use_regex = False
    learner.train_from_iterator(AWKWARD_TEXTS + PROMPTS, VOCABULARY, min_frequency=1, special_tokens=[END_OF_TEXT],
                                show_progress=False)  # fmt: skip
    learner.save_model(str(MODEL))


def make_model():
    config = GPT2Config(vocab_size=VOCABULARY, n_positions=CONTEXT, n_embd=18, n_layer=2, n_head=3,
                        layer_norm_epsilon=1e-2, bos_token_id=0, eos_token_id=0)  # fmt: skip
    model = GPT2LMHeadModel(config).eval().requires_grad_(False)
    # The usual start has biases of 0 and gains of 1, which would hide one that was left out.
    for parameter in model.parameters():
        parameter += 0.3 * torch.randn_like(parameter)
    model.save_pretrained(MODEL)
    (MODEL / "generation_config.json").unlink()
    return model.double()


def greedy(model, tokenizer, prompt):
    tokens = tokenizer.encode(prompt)
    start = torch.tensor([tokens or [tokenizer.bos_token_id]])
    result = model.generate(start, attention_mask=torch.ones_like(start), max_new_tokens=NEW_TOKENS, do_sample=False,
                            output_logits=True, return_dict_in_generate=True)  # fmt: skip
    best, second = torch.cat(result.logits).topk(2).values.T
    assert len(best) == NEW_TOKENS and (best - second).min() > LEAST_LEAD, "try another seed"
    tokens += result.sequences[0, start.shape[1] :].tolist()
    return {"prompt": prompt, "tokens": tokens, "text": tokenizer.decode(tokens)}


def main():
    torch.manual_seed(0)
    shutil.rmtree(DATA, ignore_errors=True)
    MODEL.mkdir(parents=True)
    make_tokenizer()
    model = make_model()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    logits = model(torch.tensor([tokenizer.encode(PROMPTS[2])])).logits[0, -1]
    expected = {
        "tokens": [{"text": text, "tokens": tokenizer.encode(text)} for text in AWKWARD_TEXTS],
        "greedy": [greedy(model, tokenizer, prompt) for prompt in PROMPTS],
        "logits": [{"prompt": PROMPTS[2], "logits": [round(logit, 4) for logit in logits.tolist()]}],
    }
    lists = (f'"{name}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]" for name, rows in expected.items())
    (DATA / "expected.json").write_text("{\n" + ",\n".join(lists) + "\n}\n")


if __name__ == "__main__":
    main()
