"""Giving a run the defaults of its kind of network."""

from dataclasses import replace

from brica_env.options import Default

from ..config import Config
from ..config.networks import ARCH_KEYS
from ..config.policy_defaults import policy_defaults
from . import Policy, find_architecture
from .policy import plain_rules


def has_policies(config: Config) -> bool:
    """Whether a `Policy` plays a role of generation 0. This imports the user's architectures."""
    common, *own = (getattr(config, key) for key in ARCH_KEYS)
    return any(issubclass(find_architecture(arch or common), Policy) for arch in own)


def with_network_defaults(config: Config) -> Config:
    """A config in which what the user did not set suits its networks."""
    if not has_policies(config):
        return config
    by_reward = config.listener_loss != "cross-entropy" or (
        config.estimator != "gumbel" and not isinstance(config.estimator, Default)
    )
    communicates = bool(config.communication_epochs or config.recipe)
    defaults = policy_defaults(plain_rules(config.game()), communicates, by_reward)
    if config.schedule is not None:
        del defaults["anneal"]
    is_unset = {key: isinstance(getattr(config, key), Default | None) for key in defaults}
    return replace(config, **{key: value for key, value in defaults.items() if is_unset[key]})
