"""The arrays of a recurrent layer with its embedding.

H is the padded hidden size, V the padded vocabulary, and a name that starts with `d_` holds the
gradient of the loss.
"""

from typing import NamedTuple

from brica_env.arrays import Tokens

from .vector import Array


class Weights(NamedTuple):
    """A layer's weights, or their gradients."""

    embedding: Array  # [H, V]
    input: Array  # [H, 4H]
    recurrent: Array  # [H, 4H]
    biases: Array  # [2, 4H], since torch has two


class Layer(NamedTuple):
    """A layer, and what it remembers of a pass. States have the initial one at index 0."""

    is_gru: bool  # A GRU leaves `squashed`, `cell` and `d_cell` at zero.
    weights: Weights
    gradients: Weights
    table: Array  # [V, 4H]: what each token adds to the gates
    d_table: Array
    d_table_by_gate: Array  # [4H, V]
    by_lane: Array  # [lane, 4H]: room for transposing the gates
    tokens: Tokens  # [time, lane]
    started: Array  # [time, lane]: 0 on the padding that precedes a source, else 1
    gates: Array  # [time, 4H, lane]
    squashed: Array  # [time, H, lane]: tanh of the cell
    cell: Array  # [time + 1, H, lane]
    hidden: Array  # [time + 1, H, lane]
    d_hidden: Array
    d_cell: Array  # [H, lane]
    d_gates: Array  # [4H, lane]
