"""Giving a run the defaults of its kind of network."""

from dataclasses import replace

from brica_env.errors import InputError
from brica_env.options import Default, options_of

from ..config import Config
from ..config.networks import ARCH_KEYS
from ..config.policy_defaults import idle_settings, is_by_reward, policy_defaults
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
    estimator = "gumbel" if isinstance(config.estimator, Default) else config.estimator
    by_reward = is_by_reward(estimator, config.listener_loss)
    communicates = bool(config.communication_epochs or config.recipe)
    defaults = policy_defaults(plain_rules(config.game()), communicates, by_reward)
    if config.schedule is not None:
        del defaults["anneal"]
    if not config.vocab_size:  # The language of `start` has its limit already.
        defaults.pop("max_words", None)
    is_unset = {key: isinstance(getattr(config, key), Default | None) for key in defaults}
    config = replace(config, **{key: value for key, value in defaults.items() if is_unset[key]})
    if not config.recipe:  # A recipe's phases may learn in several ways.
        for key, fix in idle_settings(estimator, config.listener_loss, config.freeze).items():
            if getattr(config, key) != defaults.get(key, options_of(Config)[key].default):
                raise InputError(f"`{key}` would change nothing here; leave it out, or {fix}")
    return config
