"""How the built-in policy looks at a user's items, and picks among them."""

import math
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from brica_env.core.state import FIRST_ACTION
from brica_env.errors import InputError

from .policy import Observation

FLAT_PIXELS = 16 * 16
"""A picture with no more pixels than this is read as a vector."""
LAST_SIDE = 4
CHANNELS = 32
FIRST_ESTIMATE = 32
MOMENTUM = 0.3
SHARPNESS = 10.0
NEVER = -1e4
"""The logit of picking nothing."""


class Standardised(nn.Module):
    """Gives each feature, or each channel of a picture, a mean of 0 and a spread of about 1.

    A feature that is nearly always the same is scaled by its range, or it would drown the rest.
    """

    def __init__(self, sample: Tensor, by_channel: bool) -> None:
        super().__init__()
        axes = [0, 2, 3] if by_channel else [0]
        span = sample.amax(axes, keepdim=True) - sample.amin(axes, keepdim=True)
        spread = torch.maximum(sample.std(axes, correction=0, keepdim=True), span / 6)
        self.register_buffer("mean", sample.mean(axes, keepdim=True))
        self.register_buffer("spread", torch.where(span > 0, spread, torch.inf))

    def forward(self, items: Tensor) -> Tensor:
        return (items - self.get_buffer("mean")) / self.get_buffer("spread")


def usual_encoder(sample: Tensor, is_picture: bool) -> nn.Module:
    """A larger picture is halved by convolutions, until it has 4 cells a side or fewer."""
    is_large = is_picture and math.prod(sample.shape[2:]) > FLAT_PIXELS
    layers = nn.Sequential(Standardised(sample, by_channel=is_large))
    if is_large:
        channels = sample.shape[1]
        side = max(sample.shape[2:])
        while side > LAST_SIDE:
            wider = min(CHANNELS, 16 * len(layers))
            layers.extend([nn.Conv2d(channels, wider, 3, stride=2, padding=1), nn.ReLU()])
            channels = wider
            side = (side + 1) // 2
    return layers


class ItemEncoder(nn.Module):
    """An encoder, which gets pictures with their channels first, as torch has them.

    Its codes are centred and scaled by running estimates. Otherwise what they all have in common
    would decide a Speaker's words.

    Attributes:
        size: The numbers that it makes of an item.
    """

    def __init__(self, encoder: nn.Module, sample: Tensor, is_picture: bool) -> None:
        super().__init__()
        if not isinstance(encoder, nn.Module):
            raise InputError(f"new_encoder returned {encoder!r:.60}; return a torch module")
        self.encoder = encoder
        self._is_picture = is_picture
        with torch.no_grad():
            codes = encoder.eval()(sample[:FIRST_ESTIMATE]).flatten(1)
        self.size = int(codes.shape[1])
        self.register_buffer("mean", codes.mean(dim=0))
        self.register_buffer("variance", codes.var(dim=0, correction=0).mean())
        self.train()

    @property
    def gain(self) -> float:
        """Of a Speaker's shortcut. With a high one, even untrained words depend on the item."""
        return min(10.0, 80 / math.sqrt(self.size))

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder has no dropout. BatchNorm would mix a batch's episodes."""
        super().train(mode)
        is_frozen = not any(weight.requires_grad for weight in self.parameters())
        for layer in self.encoder.modules():
            if is_frozen or isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()
        return self

    def forward(self, items: Tensor) -> Tensor:
        codes: Tensor = self.encoder(items.permute(0, 3, 1, 2) if self._is_picture else items)
        mean, variance = self.get_buffer("mean"), self.get_buffer("variance")
        centred = codes.flatten(1) - mean
        scaled = centred / (variance + 1e-12).sqrt()
        if self.training and len(items):  # Only later batches are changed by this one.
            mean += MOMENTUM * centred.detach().mean(dim=0)
            variance.lerp_(centred.detach().square().mean(), MOMENTUM)
        return scaled


class Pointer(nn.Module):
    """A candidate's logit is the cosine between its code and that of the words, times 10."""

    def __init__(
        self, eye: ItemEncoder | None, size: int, words: int, hidden: int, width: int
    ) -> None:
        super().__init__()
        self.eye = eye
        self.of_words = two_layers(words, width, hidden + 1)
        self.of_item = two_layers(size, width, hidden)

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """[rows, actions] logits, and [rows] values."""
        heard = self.of_words(observation["utterance"].flatten(1))
        if eye := self.eye:
            codes, places = observation.encoded("candidates", lambda x: self.of_item(eye(x)))
        else:
            candidates = observation["candidates"].flatten(2)
            codes = self.of_item(candidates.flatten(0, 1))
            places = torch.arange(len(codes), device=codes.device).view(candidates.shape[:2])
        wanted = SHARPNESS * functional.normalize(heard[:, :-1])
        codes = functional.normalize(codes)
        if len(codes) <= places.shape[1] * codes.shape[1]:  # The way that takes less memory.
            logits = (wanted @ codes.T).gather(1, places)
        else:
            logits = (functional.embedding(places, codes) @ wanted[..., None])[..., 0]
        return functional.pad(logits, (FIRST_ACTION, 0), value=NEVER), heard[:, -1]


def two_layers(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, outputs)
    )
