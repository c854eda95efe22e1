"""A small language model that trains on one core, for comparing tokenizers.

It is a decoder with rotary positions and normalised queries and keys. Muon trains its blocks, and Adam its embeddings
and output layer. The learning rate is constant, and what is scored is a moving average of the weights, so that one run
can be scored at any step.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn


class Settings(NamedTuple):
    layers: int = 2
    width: int = 96
    head_width: int = 32
    context: int = 128  # tokens
    batch: int = 8  # windows of that many
    muon_rate: float = 0.01
    embedding_rate: float = 0.1
    output_rate: float = 0.007
    average_decay: float = 0.99


_LOGITS_AT_ONCE = 256  # tokens, whose logits fit the processor's cache
_WARM_UP_STEPS = 30
_MOMENTUM = 0.9


def product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply two matrices in NumPy, which is twice as fast as PyTorch on AMD's processors."""
    return torch.from_numpy(left.detach().numpy() @ right.detach().numpy())


class _Project(torch.autograd.Function):
    """A linear layer with no bias."""

    @staticmethod
    def forward(saved: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        saved.save_for_backward(inputs, weight)
        return product(inputs, weight.T)

    @staticmethod
    def backward(saved: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        inputs, weight = saved.saved_tensors
        return product(gradient, weight), product(gradient.T, inputs)


def _matrix(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, columns) / math.sqrt(3 * columns))


def _normalised(vectors: Tensor) -> Tensor:
    return functional.layer_norm(vectors, vectors.shape[-1:])


class Block(nn.Module):
    """Causal self-attention, then a feed-forward layer. Its input has a row for each token of each window."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.shape = (-1, settings.context, width // settings.head_width, settings.head_width)
        self.query = _matrix(width, width)
        self.key = _matrix(width, width)
        self.value = _matrix(width, width)
        self.mix = nn.Parameter(torch.zeros(width, width))
        self.up = _matrix(4 * width, width)
        self.down = nn.Parameter(torch.zeros(width, 4 * width))
        frequencies = 1000.0 ** -torch.linspace(0, 1, settings.head_width // 2)
        self.turns = torch.exp(1j * torch.outer(torch.arange(settings.context), frequencies))[:, None]

    def _heads(self, inputs: Tensor, weight: Tensor) -> Tensor:
        return _Project.apply(inputs, weight).view(self.shape)

    def _rotated(self, heads: Tensor) -> Tensor:
        pairs = torch.view_as_complex(_normalised(heads).unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * self.turns).flatten(-2)

    def forward(self, hidden: Tensor) -> Tensor:
        inputs = _normalised(hidden)
        query = self._rotated(self._heads(inputs, self.query)).transpose(1, 2)
        key = self._rotated(self._heads(inputs, self.key)).transpose(1, 2)
        value = self._heads(inputs, self.value).transpose(1, 2)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        hidden = hidden + _Project.apply(attended.transpose(1, 2).reshape(hidden.shape), self.mix)
        return hidden + _Project.apply(_Project.apply(_normalised(hidden), self.up).relu(), self.down)


class Model(nn.Module):
    def __init__(self, vocab_size: int, settings: Settings) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(Block(settings) for _ in range(settings.layers)))
        self.embedding = nn.Embedding(vocab_size, settings.width)
        self.output = nn.Parameter(torch.zeros(vocab_size, settings.width))

    def forward(self, ids: Tensor) -> Tensor:
        """The vector that the output layer reads after each token."""
        return _normalised(self.blocks(_normalised(self.embedding(ids.flatten()))))

    def learn_from(self, windows: Tensor) -> None:
        """Set the gradients of the mean cross-entropy. The output layer's are worked out here, a part at a time."""
        hidden = self(windows[:, :-1])
        targets = windows[:, 1:].flatten()
        self.output.grad = torch.zeros_like(self.output)
        gradients = []
        for part, wanted in zip(hidden.split(_LOGITS_AT_ONCE), targets.split(_LOGITS_AT_ONCE), strict=True):
            errors = product(part, self.output.T).softmax(-1)
            errors[torch.arange(len(wanted)), wanted] -= 1
            gradients.append(product(errors, self.output))
            self.output.grad += product(errors.T, part)
        self.output.grad /= len(targets)
        hidden.backward(torch.cat(gradients) / len(targets))

    @torch.no_grad()
    def bits_of(self, windows: Tensor) -> Tensor:
        """The bits that each token costs, but for each window's first."""
        logits = product(self(windows[:, :-1]), self.output.T)
        return functional.cross_entropy(logits, windows[:, 1:].flatten(), reduction="none") / math.log(2)


def _orthogonal(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by five Newton-Schulz steps."""
    if len(matrix) > len(matrix.T):
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = product(matrix, matrix.T)
        matrix = 3.4445 * matrix + product(2.0315 * product(square, square) - 4.775 * square, matrix)
    return matrix


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonal updates. PyTorch's own works in bfloat16, which most CPUs only emulate."""

    def __init__(self, matrices: Iterator[nn.Parameter], rate: float) -> None:
        super().__init__(matrices, {"lr": rate})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            scale = math.sqrt(max(len(matrix) / len(matrix.T), 1))
            matrix.sub_(_orthogonal(matrix.grad.lerp(momentum, _MOMENTUM)), alpha=group["lr"] * scale)


def windows_of(ids: np.ndarray, settings: Settings) -> Tensor:
    """Split ids into windows in which each id but the very first is predicted once. A last, short one is left out."""
    return torch.from_numpy(ids.astype(np.int64)).unfold(0, settings.context + 1, settings.context)


def train(windows: Tensor, vocab_size: int, seed: int, settings: Settings) -> Iterator[Model]:
    """Pass once over the windows in their order, and yield the averaged model after each step."""
    torch.manual_seed(seed)
    model = Model(vocab_size, settings)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(settings.average_decay))
    groups = [
        {"params": model.embedding.parameters(), "lr": settings.embedding_rate},
        {"params": [model.output], "lr": settings.output_rate},
    ]
    optimizers = [
        Muon(model.blocks.parameters(), settings.muon_rate),
        torch.optim.Adam(groups, betas=(0.9, 0.99), eps=1e-10, fused=True),
    ]
    schedules = [torch.optim.lr_scheduler.LinearLR(one, 1 / _WARM_UP_STEPS, 1, _WARM_UP_STEPS) for one in optimizers]
    for batch in windows.split(settings.batch):
        model.zero_grad()
        model.learn_from(batch)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        average.update_parameters(model)
        yield average.module


def bits(model: Model, ids: np.ndarray, settings: Settings) -> float:
    """The bits that it takes the model to predict every id but the first."""
    windows = windows_of(np.pad(ids, (0, settings.context)), settings)
    each = torch.cat([model.bits_of(batch) for batch in windows.split(2)])
    return each[: len(ids) - 1].double().sum().item()
