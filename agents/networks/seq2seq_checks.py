"""Checks that tell the author of a `Seq2Seq` exactly what is wrong with it."""

from collections.abc import Callable
from typing import Any

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

import brica_env
from brica_env import Role
from brica_env.errors import InputError
from brica_env.io.usercode import describe_error
from brica_env.vocabulary import EOS, FIRST_SYMBOL, PAD, SOS

from . import Seq2Seq

TOLERANCE = 1e-4


class Seq2SeqProbe:
    """A network, and made-up batches to try it on."""

    def __init__(self, network: Seq2Seq, language: brica_env.Language) -> None:
        self.network = network.eval()
        self.language = language
        self.vocab_size = len(language.vocabulary)
        limit = max(language.speaker.limit, language.listener.limit)
        self._reads = self._writes = Role(tuple(range(FIRST_SYMBOL, self.vocab_size)), limit)
        if "listener" not in network.roles:
            self._reads, self._writes = language.listener, language.speaker
        elif "speaker" not in network.roles:
            self._reads, self._writes = language.speaker, language.listener
        self._generator = torch.Generator().manual_seed(0)
        self.source = self.batch([7, 2, 5])
        self.tokens = self.batch([5, 5, 5], self._writes)[:, :-1]

    def batch(self, lengths: list[int], role: Role | None = None) -> Tensor:
        """Sources, or a role's outputs. A network for one role sees only what that would."""
        role = role or self._reads
        if len(self.network.roles) == 1:
            lengths = [min(length, role.limit) for length in lengths]
        shape = len(lengths), max(lengths) + 2
        places = torch.randint(len(role.symbols), shape, generator=self._generator)
        ids = torch.tensor(role.symbols)[places]
        for row, length in zip(ids, lengths, strict=True):
            row[0] = SOS
            row[length + 1] = EOS
            row[length + 2 :] = PAD
        return ids

    def decode(self, tokens: Tensor, state: Any) -> tuple[Tensor, Any]:
        result: object = self.network.decode(tokens, state)
        if not (
            isinstance(result, tuple | list) and len(result) == 2 and torch.is_tensor(result[0])
        ):
            raise InputError(f"decode returned a {type(result).__name__}; return (logits, state)")
        logits = result[0]
        expected = [*tokens.shape, self.vocab_size]
        if list(logits.shape) != expected or not logits.is_floating_point():
            raise InputError(
                f"decode returned {logits.dtype} logits of shape {list(logits.shape)};"
                f" return floats of shape [batch, steps, vocab_size] = {expected}"
            )
        if logits.isnan().any() or logits.isposinf().any():
            raise InputError(
                "decode returned NaN or infinite logits; look for a fully masked softmax"
            )
        return logits, result[1]

    def forced(self, source: Tensor, tokens: Tensor) -> Tensor:
        return self.decode(tokens, self.network.encode(source))[0]

    def stepwise(self, source: Tensor, tokens: Tensor) -> Tensor:
        state = self.network.encode(source)
        steps = []
        for token in tokens.T:
            logits, state = self.decode(token[:, None], state)
            steps.append(logits)
        return torch.cat(steps, dim=1)

    def shapes(self) -> None:
        self.forced(self.source, self.tokens)
        self.stepwise(self.source, self.tokens[:, :2])
        self.forced(self.batch([0]), self.tokens[:1, :1])

    def repeatability(self) -> None:
        if (
            _first_difference(*(self.forced(self.source, self.tokens) for _ in range(2)))
            is not None
        ):
            raise InputError(
                "two calls in eval mode differ; use nn.Dropout, and keep no state on the module"
            )

    def future(self) -> None:
        def logits(tokens: Tensor) -> Tensor:
            torch.default_generator.manual_seed(0)  # Noise in a network is no peek.
            return self.forced(self.source, tokens)

        before = logits(self.tokens)
        for step in range(1, self.tokens.shape[1]):
            changed = self.tokens.clone()
            first = self._writes.symbols[0]
            changed[:, step] = torch.where(changed[:, step] == first, EOS, first)
            early = _first_difference(before[:, :step], logits(changed)[:, :step])
            if early is not None:
                raise InputError(
                    f"the logits at step {early} change with the token at step {step}, a peek at"
                    " the future; mask later steps, or pad a convolution on the left only"
                )

    def steps(self) -> None:
        pair = self.source, self.tokens
        if (step := _first_difference(self.forced(*pair), self.stepwise(*pair))) is not None:
            raise InputError(
                f"decoding one step at a time differs from teacher forcing from step {step} on;"
                " return a state that holds all that was decoded, and the position reached"
            )

    def padding(self) -> None:
        source = self.source[1:2]
        tokens = self.tokens[1:2]
        padded = self.forced(source, tokens)
        if _first_difference(padded, self.forced(source[:, :4], tokens)) is not None:
            raise InputError(
                "the logits change with the padding after a source; mask the places where"
                " source == 0 in attention, pooling, convolutions and the final state"
            )
        if _first_difference(padded, self.forced(self.source, self.tokens)[1:2]) is not None:
            raise InputError("a row's logits depend on the other rows; check the batch axis")

    def gradients(self) -> None:
        trained = {
            name: weight
            for name, weight in self.network.train().named_parameters()
            if weight.requires_grad and name.partition(".")[0] not in self.network.extra_heads
        }
        try:
            with torch.enable_grad():
                log_probs = self.forced(self.source, self.tokens).log_softmax(dim=2)[..., EOS]
                if not trained or not log_probs.requires_grad:
                    raise InputError("the logits depend on no parameter; remove detach or no_grad")
                found = torch.autograd.grad(
                    log_probs.sum(), list(trained.values()), allow_unused=True
                )
        finally:
            self.network.eval()
        if unused := [name for name, g in zip(trained, found, strict=True) if g is None]:
            raise InputError(
                f"no gradient reaches {', '.join(unused)}; use, remove or freeze them, or name"
                " their layers in extra_heads"
            )
        if wild := [name for name, g in zip(trained, found, strict=True) if not g.isfinite().all()]:
            raise InputError(f"the gradient of {', '.join(wild)} is not finite; look for 0 * inf")
        other = self.forced(self.batch([7, 2, 5]), self.tokens)
        if torch.equal(self.forced(self.source, self.tokens), other):
            raise InputError("the logits ignore the source; make decode use the encoder's state")

    def soft_inputs(self) -> None:
        soft = functional.one_hot(self.source, self.vocab_size).float().requires_grad_()
        with torch.enable_grad():
            logits, _ = self.decode(self.tokens, self.network.encode_soft(self.source, soft))
            total = logits[..., EOS].sum()
        if _first_difference(logits, self.forced(self.source, self.tokens)) is not None:
            raise InputError("encode_soft differs from encode; embed with soft @ embedding.weight")
        if (
            not total.requires_grad
            or torch.autograd.grad(total, soft, allow_unused=True)[0] is None
        ):
            raise InputError("no gradient reaches soft; embed it, and use source for padding only")

    def longest(self) -> None:
        length = max(self._reads.limit, self._writes.limit)
        pair = self.batch([length, 1]), self.batch([length] * 2, self._writes)[:, :-1]
        try:
            self.stepwise(*pair)
            self.forced(*pair)
        except (RuntimeError, IndexError) as error:
            raise InputError(
                f"it fails on {length + 2} tokens, with SOS and EOS: {describe_error(error)};"
                " make room for that many positions"
            ) from None

    def saving(self, fresh: Seq2Seq) -> None:
        weights = {name: w.contiguous().clone() for name, w in self.network.state_dict().items()}
        fresh.load_state_dict(safetensors.torch.load(safetensors.torch.save(weights)))
        loaded = Seq2SeqProbe(fresh, self.language).forced(self.source, self.tokens)
        if _first_difference(self.forced(self.source, self.tokens), loaded) is not None:
            raise InputError(
                "a saved and reloaded network gives other logits; hold every tensor in an"
                " nn.Parameter or register_buffer, and layers in nn.ModuleList, not a list"
            )

    def checks(self, fresh: Seq2Seq) -> dict[str, Callable[[], None]]:
        """By name. `fresh` is a network with other weights, into which these are loaded."""
        checks: dict[str, Callable[[], None]] = {
            "shapes": self.shapes,
            "repeatability": self.repeatability,
            "no peek at future tokens": self.future,
            "stepwise decoding": self.steps,
            "padding": self.padding,
            "longest input": self.longest,
            "gradients": self.gradients,
            "saving": lambda: self.saving(fresh),
        }
        return checks | (
            {"soft inputs": self.soft_inputs} if takes_soft_inputs(self.network) else {}
        )


def _first_difference(a: Tensor, b: Tensor) -> int | None:
    """The first step at which two sets of logits differ."""
    steps = (~torch.isclose(a, b, TOLERANCE, TOLERANCE)).any(dim=2).any(dim=0).nonzero()
    return int(steps[0]) if len(steps) else None


def takes_soft_inputs(network: Seq2Seq) -> bool:
    return type(network).encode_soft is not Seq2Seq.encode_soft
