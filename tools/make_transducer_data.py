#!/usr/bin/env python3
"""Trains the transducer sample's model, and writes what PyTorch makes of it and of a random one.

Needs PyTorch and safetensors. The files are checked in, so the sample and its tests need neither.

The task is synthetic. Each letter has a sound, which is a fixed random vector, and lasts 2 to 5 noisy frames.
A silent frame parts two equal sounds. "th" and "qu" are one sound each, and so two labels at once.

samples/transducer/demo gets the weights, the tokens and three utterances. tests/data/transducer gets a model
of other sizes with random weights, inputs for it, and expected.safetensors. That is computed in f64:

    NAME tokens            i64[labels], from greedy decoding
    NAME lattice           f32[frames, labels + 1, vocabulary], for those tokens
    NAME log_probability   f32[], of those tokens, over all alignments
"""

import pathlib
import re
import string

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

ROOT = pathlib.Path(__file__).resolve().parent.parent
DEMO = ROOT / "samples" / "transducer" / "demo"
DATA = ROOT / "tests" / "data" / "transducer"

BLANK = 0
TOKENS = ["<blank>", " ", *string.ascii_lowercase]
SOUNDS = ["th", "qu", *TOKENS[1:]]
FEATURES = 16
NOISE = 0.35
UTTERANCES = {"weft": "weft", "hello": "hello loom", "fox": "the quick brown fox"}

random = np.random.default_rng(0)
VECTORS = dict(zip(SOUNDS, random.normal(size=(len(SOUNDS), FEATURES))))
SILENCE = np.zeros(FEATURES)


class Transducer(nn.Module):
    def __init__(self, features, encoder, embedding, predictor, joint, vocabulary):
        super().__init__()
        self.encoder = nn.LSTM(features, encoder, batch_first=True)
        self.encoder_projection = nn.Linear(encoder, joint)
        self.embedding = nn.Embedding(vocabulary, embedding)
        self.predictor = nn.LSTM(embedding, predictor, batch_first=True)
        self.predictor_projection = nn.Linear(predictor, joint)
        self.joiner = nn.Linear(joint, vocabulary)

    def encode(self, features):
        return self.encoder_projection(self.encoder(features)[0])

    def predict(self, tokens, state=None):
        outputs, state = self.predictor(self.embedding(tokens), state)
        return self.predictor_projection(outputs), state

    def join(self, encoded, predicted):
        return self.joiner(torch.tanh(encoded + predicted)).log_softmax(-1)

    def lattice(self, features, labels):
        predicted, _ = self.predict(nn.functional.pad(labels, (1, 0), value=BLANK))
        return self.join(self.encode(features).unsqueeze(-2), predicted.unsqueeze(-3))

    def decode(self, features, max_symbols, margin=1e-3):
        tokens = []
        predicted, state = self.predict(torch.tensor([BLANK]))
        for frame in self.encode(features):
            for _ in range(max_symbols):
                scores, best = self.join(frame, predicted[0]).topk(2)
                assert scores[0] - scores[1] >= margin, "rounding could change this choice"
                if best[0] == BLANK:
                    break
                tokens.append(best[0].item())
                predicted, state = self.predict(best[:1], state)
        return torch.tensor(tokens, dtype=torch.int64)


def log_probability(lattice, labels):
    """Sums over alignments one label at a time, where the sample goes one frame at a time."""
    waited = nn.functional.pad(lattice[..., BLANK].cumsum(-2), (0, 0, 1, 0)).unbind(-1)
    index = labels[..., None, :, None].expand(*lattice.shape[:-2], -1, 1)
    reached = waited[0]
    for emit, wait in zip(lattice.gather(-1, index)[..., 0].unbind(-1), waited[1:]):
        arrived = (reached[..., :-1] + emit - wait[..., :-1]).logcumsumexp(-1)
        reached = wait + torch.cat([arrived, arrived[..., -1:]], -1)
    return reached[..., -1]


def speak(text, length=0):
    """The frames of `text`, with silence after it, up to `length` frames at least."""
    frames, last = [SILENCE] * random.integers(0, 3), None
    for sound in re.findall("|".join(SOUNDS), text):
        frames += [SILENCE] * (sound == last) + [VECTORS[sound]] * random.integers(2, 6)
        last = sound
    frames += [SILENCE] * max(2, length - len(frames))
    return torch.from_numpy(frames + random.normal(0, NOISE, (len(frames), FEATURES))).float()


def babble(letters):
    sounds = random.choice(SOUNDS, letters)
    return "".join(np.repeat(sounds, 1 + (random.random(letters) < 0.1)))[:letters]


def train(steps=1200, batch=24):
    model = Transducer(FEATURES, encoder=32, embedding=12, predictor=24, joint=32, vocabulary=len(TOKENS))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        letters = 3 + step % 8
        texts = [babble(letters) for _ in range(batch)]
        features = nn.utils.rnn.pad_sequence([speak(text, 4 * letters) for text in texts], batch_first=True)
        labels = torch.tensor([[TOKENS.index(letter) for letter in text] for text in texts])
        loss = -log_probability(model.lattice(features, labels), labels).mean() / letters
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        if step % 200 == 199:
            print(f"step {step + 1}: {loss.item():.4f} nats a letter", flush=True)
    return model


def draw_random_case():
    """A model and features whose transcript is varied, and is changed by each cap without always reaching it."""
    torch.manual_seed(1)
    while True:
        model = Transducer(3, encoder=5, embedding=4, predictor=7, joint=9, vocabulary=6).requires_grad_(False)
        for parameter in model.parameters():
            parameter.normal_(0, 0.7)
        features = 2 * torch.randn(17, 3)
        one, two, three, four = (model.decode(features, cap, margin=0) for cap in (1, 2, 3, 4))
        if len(one) < len(two) < len(three) < len(four) < 30 and len(three.unique()) >= 4:
            return model, features


def results(model, name, features, max_symbols=3):
    tokens = model.decode(features.double(), max_symbols)
    lattice = model.lattice(features.double(), tokens)
    total = log_probability(lattice, tokens)
    print(f"{name}: {len(features)} frames, {tokens.tolist()}, {total:.4f}")
    return {f"{name} tokens": tokens, f"{name} lattice": lattice.float(), f"{name} log_probability": total.float()}


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    DEMO.mkdir(exist_ok=True)
    DATA.mkdir(exist_ok=True)
    expected = {}

    model = train().requires_grad_(False)
    save_file(model.state_dict(), DEMO / "model.safetensors")
    (DEMO / "tokens.txt").write_text("".join(f"{token}\n" for token in TOKENS))
    for name, text in UTTERANCES.items():
        features = speak(text)
        np.save(DEMO / f"{name}.npy", features.numpy())
        expected |= results(model.double(), name, features)
        heard = "".join(TOKENS[token] for token in expected[f"{name} tokens"])
        assert heard == text, heard
    del expected["fox lattice"]  # It is large, and the other two show as much.

    model, features = draw_random_case()
    save_file(model.state_dict(), DATA / "random.safetensors")
    np.save(DATA / "random.npy", features.numpy())
    for frames in (1, 2, 9, 17):
        expected |= results(model.double(), f"random {frames}", features[:frames])
    for cap in (1, 2):
        expected |= results(model, f"random capped at {cap}", features, cap)
    save_file(expected, DATA / "expected.safetensors")


if __name__ == "__main__":
    main()
