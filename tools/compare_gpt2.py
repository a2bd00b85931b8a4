#!/usr/bin/env python3
"""Compares samples/gpt2 with Hugging Face transformers, and fails unless they agree (docs/gpt2.md).

Needs transformers 5 and PyTorch.
"""

import argparse
import os
import pathlib
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import unicodedata

import torch
from transformers import AutoTokenizer, GPT2LMHeadModel
from transformers.generation import BaseStreamer

END_OF_TEXT = "<|endoftext|>"
AWKWARD_TEXTS = [
    "",
    " ",
    "I'm sure they've said it's what we'd do, and you'll see they're right. Don't!",
    "I'M SURE IT'S ''s 'tis 'llama o'clock rock'n'roll dogs' ’s ' s 'r 'v 'l",
    "one  two   three    four \t five\t\tsix \t\t seven  ",
    "  leading\n\n\nlines \n \n\r\n\r\nand trailing\n\n",
    "no\u00a0break \u00a0 thin\u2009 wide\u3000\u3000x next\u0085\u0085x \u2028\u2029 \x0b\x0c x",
    "not space:  \x1c\x1d\x1e\x1f  \u180e  \u200b  \ufeff  \u00ad",
    "\x00 nul\x00\x00 \x01\x7f\x1b[0m",
    "1 12 123 1234567890 3.14159 1,000,000 -7e10 2nd x86_64 ٣٤٥ ४२ ½ x² Ⅻ",
    "織物は縦糸と横糸でできている。 织布机 직물 ผ้าทอ",
    "Ткань, ύφασμα, نسيج, אריג, कपड़ा, naïve nai\u0308ve Z\u0351\u036ba\u0300",
    "🧵 🧶🧶 👩‍👩‍👧‍👦 🇳🇿 👍🏽 ❤️ 1️⃣ 𝔴𝔢𝔣𝔱 \ufffd \ue000 \U0010ffff",
    f"{END_OF_TEXT}a{END_OF_TEXT}{END_OF_TEXT} b  {END_OF_TEXT}  c <|endoftext| <|ENDOFTEXT|> <{END_OF_TEXT}>",
    "if (a[i] != b->c) { return x_y::z(); }  // https://example.org/a?b=1&c=%20",
    "a" * 33 + " " + "ab" * 17 + " " * 19 + "=" * 65 + "." * 7,
]
PROMPTS = [
    "The Nile rises every summer, and",
    "In a shocking finding, scientists discovered that the moon isn't",
    "def fibonacci(n):\n    ",
    "東京は日本の首都で、🗼",
    "",
    "A weaver passes the weft over and under the warp, one row after another. " * 44 + "In the end,",
]
RANDOM_TEXTS = 5000
NEW_TOKENS = 128
REPEATS = 3


def run_sample(arguments, prompts, *options):
    """What the sample prints for the prompts, and its report on each."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [os.path.abspath(arguments.program), os.path.abspath(arguments.folder), *options]
        for number, prompt in enumerate(prompts):
            (pathlib.Path(scratch) / str(number)).write_bytes(prompt.encode())
            command += ["--file", str(number)]
        environment = os.environ | {"WEFT_THREADS": str(arguments.threads)}
        result = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr.decode())
    return result.stdout.decode(), result.stderr.decode()


def numbers(output):
    return [list(map(int, line.split())) for line in output.splitlines()]


def corpus():
    """The awkward texts, random mixtures of their parts, every character beside each class, and long runs."""
    choose = random.Random(0)
    parts = [text[i : i + length] for text in AWKWARD_TEXTS for i in range(len(text)) for length in (1, 2, 5, 13)]
    mixtures = ["".join(choose.choices(parts, k=12)) for _ in range(RANDOM_TEXTS)]
    # Libraries differ in their version of Unicode, so the characters are those of one that all know.
    known = [c for c in map(chr, range(sys.maxunicode)) if unicodedata.ucd_3_2_0.category(c) not in ("Cn", "Co", "Cs")]
    characters = ["".join(f"a{c}'s 1{c}  {c}." for c in known[i : i + 100]) for i in range(0, len(known), 100)]
    return AWKWARD_TEXTS + mixtures + characters + [run * 100_000 for run in ("a", " ", "\n", "7", "織")]


def compare_tokens(arguments, tokenizer):
    texts = corpus()
    got = numbers(run_sample(arguments, texts, "--tokenize")[0])
    wrong = [text for text, tokens in zip(texts, got, strict=True) if tokens != tokenizer.encode(text)]
    print(f"\nthe same tokens for {len(texts) - len(wrong)} of {len(texts)} texts, {sum(map(len, got))} tokens in all")
    for text in wrong[:5]:
        print(f"differs: {text[:200]!a}")
    return not wrong


def generate(model, tokens, **options):
    """The new tokens, without an end of text."""
    start = torch.tensor([tokens or [model.config.bos_token_id]])
    text = model.generate(start, attention_mask=torch.ones_like(start), max_new_tokens=NEW_TOKENS, do_sample=False,
                          pad_token_id=model.config.eos_token_id, **options)  # fmt: skip
    return [token for token in text[0, start.shape[1] :].tolist() if token != model.config.eos_token_id]


def compare_texts(arguments, tokenizer, model):
    """Both the tokens and the printed text must be the same, and all the prompts share at most three compiles."""
    output, reports = run_sample(arguments, PROMPTS, "--tokens", str(NEW_TOKENS), "--ids")
    compiles = list(map(int, re.findall(r"compiles: (\d+)", reports)))
    print("\n| prompt's tokens | new tokens | compiles | same tokens |\n| --- | --- | --- | --- |")
    wanted = []
    for prompt, got, count in zip(map(tokenizer.encode, PROMPTS), numbers(output), compiles, strict=True):
        wanted.append(prompt + generate(model, prompt))
        print(f"| {len(prompt)} | {len(got) - len(prompt)} | {count} | {got == wanted[-1]} |")
    text, _ = run_sample(arguments, PROMPTS, "--tokens", str(NEW_TOKENS))
    same_text = text == "".join(tokenizer.decode(tokens) + "\n" for tokens in wanted)
    print(f"\nsame text: {same_text}")
    return numbers(output) == wanted and same_text and sum(compiles) <= 3


class Stopwatch(BaseStreamer):
    """Notes when `generate` takes the prompt, and when it gives each token."""

    def __init__(self):
        self.times = []

    def put(self, value):
        self.times.append(time.perf_counter())

    def end(self):
        pass


def time_transformers(model, tokens):
    """The milliseconds to the first token, and the tokens per second from there on."""
    watch = Stopwatch()
    generate(model, tokens, streamer=watch)
    start, first, *rest = watch.times
    return 1000 * (first - start), len(rest) / (rest[-1] - first)


def compare_speed(arguments, tokenizer, model):
    """Gives the medians of the runs after the first."""
    print("\n| prompt's tokens | program | first token, ms | then tokens per second |\n| --- | --- | --- | --- |")
    for prompt in PROMPTS[0], PROMPTS[-1]:
        tokens = tokenizer.encode(prompt)
        _, reports = run_sample(arguments, [prompt] * (1 + REPEATS), "--tokens", str(NEW_TOKENS))
        runs = {
            "weft": re.findall(r"the first in (\d+) ms, then ([\d.]+) per second", reports),
            "transformers": [time_transformers(model, tokens) for _ in range(1 + REPEATS)],
        }
        for name, figures in runs.items():
            first, rate = (statistics.median(map(float, column)) for column in zip(*figures[1:]))
            print(f"| {len(tokens)} | {name} | {first:.0f} | {rate:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built sample")
    parser.add_argument("folder", help="the folder that samples/gpt2/download filled")
    parser.add_argument("--speed", action="store_true", help="time the two, in place of comparing their output")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for each of the two")
    arguments = parser.parse_args()

    torch.set_num_threads(arguments.threads)
    tokenizer = AutoTokenizer.from_pretrained(arguments.folder)
    model = GPT2LMHeadModel.from_pretrained(arguments.folder, dtype=torch.float32).eval()
    if arguments.speed:
        compare_speed(arguments, tokenizer, model)
        return
    verdicts = {"tokens": compare_tokens(arguments, tokenizer), "texts": compare_texts(arguments, tokenizer, model)}
    if failed := [name for name, passed in verdicts.items() if not passed]:
        sys.exit(f"compare_gpt2: failed on {' and '.join(failed)}")


if __name__ == "__main__":
    main()
