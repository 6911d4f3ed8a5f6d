"""One LSTM layer with its embedding, forward and backward, on 16 sequences at once.

H is the padded hidden size, V the padded vocabulary, and a name that starts with `d_` holds the
gradient of the loss. The 4H gates are in torch's order: input, forget, candidate, output.
"""

from typing import NamedTuple

from brica_env.arrays import Tokens

from .compiler import compiled
from .functions import flush, sigmoid, tanh
from .matrices import add_product, add_row, clear, copy_row, transpose
from .vector import LANES, Array, element, load, store

TINY = 1e-18


class Weights(NamedTuple):
    """A layer's weights, or their gradients."""

    embedding: Array  # [H, V]
    input: Array  # [H, 4H]
    recurrent: Array  # [H, 4H]
    biases: Array  # [2, 4H], since torch has two


class Layer(NamedTuple):
    """A layer, and what it remembers of a pass. States have the initial one at index 0."""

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


@compiled
def make_table(layer: Layer) -> None:
    """Multiply the embedding by the input weights once an update, instead of once a token."""
    weights = layer.weights
    table = layer.table
    for token in range(table.shape[0]):
        copy_row(table, token, weights.biases, 0)
        add_row(table, token, weights.biases, 1)
    add_product(table, weights.embedding.T, weights.input)


@compiled
def table_backward(layer: Layer) -> None:
    """Pass the table's gradient on to the weights that made it, and clear it."""
    weights = layer.weights
    gradients = layer.gradients
    d_table = layer.d_table
    add_product(gradients.input, weights.embedding, d_table)
    transpose(layer.d_table_by_gate, d_table)
    add_product(gradients.embedding, weights.input, layer.d_table_by_gate)
    for token in range(d_table.shape[0]):
        add_row(gradients.biases, 0, d_table, token)
    copy_row(gradients.biases, 1, gradients.biases, 0)
    clear(d_table)


@compiled
def step(layer: Layer, t: int) -> None:
    """Read the tokens at time t, taking state t to state t + 1."""
    gates = layer.gates[t]
    squashed = layer.squashed[t]
    old_cell = layer.cell[t]
    cell = layer.cell[t + 1]
    hidden = layer.hidden[t + 1]
    size = hidden.shape[0]
    for lane in range(LANES):
        copy_row(layer.by_lane, lane, layer.table, element(layer.tokens, t, lane))
    transpose(gates, layer.by_lane)
    add_product(gates, layer.weights.recurrent.T, layer.hidden[t])
    # Short loops of independent work keep the vector unit fuller than one long chain would.
    for unit in range(size):
        for gate in (unit, size + unit):
            store(sigmoid(load(gates, gate, 0)), gates, gate, 0)
    for unit in range(size):
        store(tanh(load(gates, 2 * size + unit, 0)), gates, 2 * size + unit, 0)
        store(sigmoid(load(gates, 3 * size + unit, 0)), gates, 3 * size + unit, 0)
    started = load(layer.started, t, 0)
    for unit in range(size):
        kept = load(gates, size + unit, 0) * load(old_cell, unit, 0)
        written = load(gates, unit, 0) * load(gates, 2 * size + unit, 0)
        store((kept + written) * started, cell, unit, 0)
    for unit in range(size):
        value = tanh(load(cell, unit, 0))
        store(value, squashed, unit, 0)
        store(value * load(gates, 3 * size + unit, 0), hidden, unit, 0)


@compiled
def backward(layer: Layer, steps: int) -> None:
    """Back through time, from `d_hidden` at every step and `d_cell` at the last."""
    d_gates = layer.d_gates
    d_cell = layer.d_cell
    size = layer.d_cell.shape[0]
    for back in range(steps):
        t = steps - 1 - back
        gates = layer.gates[t]
        d_hidden = layer.d_hidden[t + 1]
        old_cell = layer.cell[t]
        all_squashed = layer.squashed[t]
        started = load(layer.started, t, 0)
        for unit in range(size):
            write = load(gates, unit, 0)
            keep = load(gates, size + unit, 0)
            candidate = load(gates, 2 * size + unit, 0)
            show = load(gates, 3 * size + unit, 0)
            squashed = load(all_squashed, unit, 0)
            d_shown = flush(load(d_hidden, unit, 0), TINY) * show
            store(d_shown * squashed * (1.0 - show), d_gates, 3 * size + unit, 0)
            d_new = (load(d_cell, unit, 0) + d_shown * (1.0 - squashed * squashed)) * started
            d_written = d_new * write
            d_kept = flush(d_new * keep, TINY)
            store(d_written * candidate * (1.0 - write), d_gates, unit, 0)
            store(d_kept * load(old_cell, unit, 0) * (1.0 - keep), d_gates, size + unit, 0)
            store(d_written * (1.0 - candidate * candidate), d_gates, 2 * size + unit, 0)
            store(d_kept, d_cell, unit, 0)
        add_product(layer.d_hidden[t], layer.weights.recurrent, d_gates)
        transpose(layer.by_lane, d_gates)
        add_product(layer.gradients.recurrent, layer.hidden[t], layer.by_lane)
        for lane in range(LANES):
            add_row(layer.d_table, element(layer.tokens, t, lane), layer.by_lane, lane)
