"""A linear layer, forward and backward."""

from typing import NamedTuple

from .compiler import compiled
from .matrices import add_product, add_row, transpose
from .vector import LANES, Array, element, store


class Dense(NamedTuple):
    """A layer's weights, with the bias as their last row, and its latest output."""

    weights: Array  # [inputs + 1, outputs padded to 16]
    gradients: Array
    out: Array  # [outputs padded to 4, lane]
    d_out: Array  # [outputs padded to 16, lane]
    d_out_by_lane: Array


@compiled
def forward(dense: Dense, inputs: Array) -> None:
    for row in range(dense.out.shape[0]):
        store(element(dense.weights, inputs.shape[0], row), dense.out, row, 0)
    add_product(dense.out, dense.weights.T, inputs)


@compiled
def backward(dense: Dense, inputs: Array, d_inputs: Array) -> None:
    """From `d_out`, add to `d_inputs` and to the gradients."""
    add_product(d_inputs, dense.weights, dense.d_out[: dense.out.shape[0]])
    transpose(dense.d_out_by_lane, dense.d_out)
    add_product(dense.gradients[: inputs.shape[0]], inputs, dense.d_out_by_lane)
    for lane in range(LANES):
        add_row(dense.gradients, inputs.shape[0], dense.d_out_by_lane, lane)
