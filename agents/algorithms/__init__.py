"""The algorithms. Each is one file with a function `update`, which you can copy and edit.

    for a Policy                      for a Seq2Seq
    imitation.py                      supervised.py            learn from a teacher
    reinforce.py, ppo.py, gumbel.py,  seq2seq_reinforce.py,    learn to communicate
    labels.py, autoencoder.py         seq2seq_gumbel.py

`team.py` and `learner.py` have what an `update` is given, and `losses.py` their common terms.
"""

from ..buffers import PolicyOutput, ReplayBuffer, RolloutBuffer, unroll
from ..config import Settings
from .learner import Learner
from .team import Lesson, Rollout, Team

__all__ = [
    "Learner",
    "Lesson",
    "PolicyOutput",
    "ReplayBuffer",
    "Rollout",
    "RolloutBuffer",
    "Settings",
    "Team",
    "unroll",
]
