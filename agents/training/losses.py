"""The losses, as plain functions of `log_prob`.

The fused kernel computes `supervised_loss` and its gradient by hand, and tests hold it to this one.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from brica_env.arrays import Floats, Tokens, lengths
from brica_env.game.record import Episodes
from brica_env.vocabulary import EOS, PAD

from ..backends.autograd import FramedBatch, TorchBackend
from ..config.records import CommunicationSettings
from ..networks import Seq2Seq
from ..networks.decoding import log_prob, unforced_inputs


def supervised_loss(network: Seq2Seq, batch: FramedBatch) -> Tensor:
    """The weighted negative log-probability of the targets: the paper's equation 4.

    With advantages for weights, it is also REINFORCE's loss.
    """
    inputs = None
    if batch.unforced is not None:
        inputs = unforced_inputs(
            network, batch.sources, batch.targets, batch.logit_masks, batch.unforced
        )
    state = network.encode(batch.sources)
    return -log_prob(network, state, batch.targets, batch.logit_masks, inputs) @ batch.weights


def advantages(returns: Floats, k: int) -> Floats:
    """Each return less a baseline: the mean of the other k - 1 episodes on its trajectory.

    With k = 1 it is the mean of the rest of the batch. No baseline depends on its own episode, so
    the gradient is unbiased.
    """
    groups = returns.reshape(-1, k if k > 1 else len(returns))
    others = (groups.sum(axis=1, keepdims=True) - groups) / max(1, groups.shape[1] - 1)
    return np.asarray((groups - others).ravel())


def gumbel_loss(
    speaker: TorchBackend,
    listener: TorchBackend,
    played: Episodes,
    walks: Tokens,
    walk_weights: Floats,
    settings: CommunicationSettings,
) -> Tensor:
    """Straight-through Gumbel-softmax: the Listener's loss reaches the Speaker through its words.

    The episodes are the same as REINFORCE's. The Gumbel noise is drawn afterwards, given the words
    that were said, which has the same distribution as choosing the words by that noise.

    Args:
        speaker: The Speaker's network, with its device.
        listener: The Listener's. It must define `encode_soft`.
        played: The episodes.
        walks: [episodes, length]. What the Listener is to make likelier.
        walk_weights: [episodes]. By how much.
        settings: Has the temperature and the entropy bonus.
    """
    language = speaker.language
    device = speaker.device

    # The Speaker's distribution at each step, over EOS and its words: [episodes, steps, choices].
    said = speaker.tensor(played.said, language.speaker)
    state = speaker.network.encode(speaker.tensor(played.targets))
    choices = torch.tensor([EOS, *language.speaker.symbols], device=device)
    log_probs = speaker.network.decode(said[:, :-1], state)[0][..., choices].log_softmax(dim=2)
    chosen = said[:, 1:, None] == choices
    live = said[:, 1:] != PAD
    noise = noise_given(log_probs.detach(), chosen)
    relaxed = ((log_probs + noise) / settings.gumbel_temperature).softmax(dim=2)
    through = (relaxed - relaxed.detach()) * live[..., None]  # Zero, with the relaxed gradient.

    # The Listener hears one-hot words that carry that gradient, unless the channel changed them.
    heard = listener.tensor(played.heard)
    origins = _origins(played, language.speaker.limit)[:, : heard.shape[1]]
    steps = torch.as_tensor(origins, dtype=torch.long, device=device)[..., None]
    passed = through.take_along_dim(steps.clamp(min=0), dim=1) * (steps >= 0)
    soft = functional.one_hot(heard, len(language.vocabulary)).float().index_add(2, choices, passed)
    targets = listener.tensor(walks, language.listener)
    state = listener.network.encode_soft(heard, soft)
    surprisals = -log_prob(listener.network, state, targets, listener.logit_mask(language.listener))

    words = ((1 - chosen[..., 0].float() - through[..., 0]).cumprod(dim=1) * live).sum(dim=1)
    if settings.entropy == "neutral":  # Only which word is said counts, and not whether one is.
        log_probs = log_probs[..., 1:].log_softmax(dim=2)
        live = live & ~chosen[..., 0]
    entropy = -((log_probs.exp() * log_probs).sum(dim=2) * live).sum(dim=1)
    costs = torch.tensor(played.word_costs, dtype=torch.float32, device=device)
    weights = torch.tensor(walk_weights, dtype=torch.float32, device=device)
    return (weights * surprisals + (costs * words - settings.entropy_bonus * entropy)).mean()


def noise_given(log_probs: Tensor, chosen: Tensor) -> Tensor:
    """Gumbel noise under which `log_probs + noise` peaks at the choices that `chosen` marks."""
    waits = torch.empty_like(log_probs).exponential_().clamp_(min=1e-20).log()
    first = (waits * chosen).sum(dim=-1, keepdim=True)
    return -torch.where(chosen, first, torch.logaddexp(waits - log_probs, first)) - log_probs


def _origins(played: Episodes, limit: int) -> Tokens:
    """For each token of the utterance as heard, with SOS and EOS, the step that said it, or -1."""
    origins = np.pad(played.origins, ((0, 0), (1, 1)), constant_values=-1)
    ends = lengths(played.said)
    origins[np.arange(len(ends)), lengths(played.heard) + 1] = np.where(ends < limit, ends, -1)
    return origins
