"""Networks in PyTorch, with random weights, for real_models.py to export."""

import torch
from torch import nn


class Residual(nn.Module):
    def __init__(self, before, after, stride):
        super().__init__()
        self.main = nn.Sequential(nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(),
                                  nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after))
        self.skip = nn.Identity() if stride == 1 else nn.Sequential(nn.Conv2d(before, after, 1, stride, bias=False),
                                                                    nn.BatchNorm2d(after))

    def forward(self, x):
        return torch.relu(self.main(x) + self.skip(x))


def resnet18():
    blocks = [block for before, after in ((64, 64), (64, 128), (128, 256), (256, 512))
              for block in (Residual(before, after, after // before), Residual(after, after, 1))]
    network = nn.Sequential(nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1),
                            *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))
    # Statistics from one batch keep the activations of order 1, as in a trained network.
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
    network(torch.randn(2, 3, 96, 96))
    return network


class EncoderBlock(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width, 1e-6)
        self.attention = nn.MultiheadAttention(width, width // 64, batch_first=True)
        self.mlp = nn.Sequential(nn.LayerNorm(width, 1e-6), nn.Linear(width, 4 * width), nn.GELU(),
                                 nn.Linear(4 * width, width))

    def forward(self, x):
        y = self.norm(x)
        x = x + self.attention(y, y, y, need_weights=False)[0]
        return x + self.mlp(x)


class VisionTransformer(nn.Module):
    """ViT-B/16 by default."""

    def __init__(self, width=768, layers=12):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.randn(1, 197, width))
        self.encoder = nn.Sequential(*(EncoderBlock(width) for _ in range(layers)), nn.LayerNorm(width, 1e-6))
        self.head = nn.Linear(width, 1000)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1) + self.positions
        return self.head(self.encoder(x)[:, 0])


class StateSpace(nn.Module):
    """A selective state-space layer on [batch, length, width], written step by step. Scripted, it exports a Loop."""

    def __init__(self, width=64, state=16):
        super().__init__()
        self.step = nn.Linear(width, width)
        self.write = nn.Linear(width, state)
        self.read = nn.Linear(width, state)
        self.rates = nn.Parameter(-torch.rand(width, state) - 0.1)

    def forward(self, x):
        dt, b, c = nn.functional.softplus(self.step(x)), self.write(x), self.read(x)
        h = torch.zeros(x.shape[0], self.rates.shape[0], self.rates.shape[1])
        ys = []
        for t in range(x.shape[1]):
            h = torch.exp(dt[:, t, :, None] * self.rates) * h + (dt[:, t] * x[:, t])[:, :, None] * b[:, t, None, :]
            ys.append((h * c[:, t, None, :]).sum(-1))
        return torch.stack(ys, 1)


class Recurrent(nn.Module):
    """A bidirectional LSTM of two layers, and then a GRU."""

    def __init__(self, width=64):
        super().__init__()
        self.lstm = nn.LSTM(width, width, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(2 * width, width, batch_first=True)

    def forward(self, x):
        return self.gru(self.lstm(x)[0])[0]
