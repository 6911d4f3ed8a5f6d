"""Functions of a vector, lane by lane."""

from .compiler import compiled
from .vector import Vector, if_greater, magnitude, scale_by_low_bits

LOG2_E = 1.4426950408889634
ROUNDER = 12582912.0
"""1.5 * 2**23. Adding it rounds a float32 to an integer, which is left in the low bits."""


@compiled
def maximum(a: Vector, b: Vector) -> Vector:
    """The greater of two, and `b` if either is NaN."""
    return if_greater(a, b, a, b)


@compiled
def clamp(x: Vector, bound: float) -> Vector:
    """x held within `bound` of zero. NaN stays NaN."""
    return maximum(-bound, if_greater(x, bound, bound, x))


@compiled
def exp(x: Vector) -> Vector:
    """Within 2e-7 of the true value, relatively, and held far from the denormals."""
    power = clamp(x * LOG2_E, 40.0)
    rounded = power + ROUNDER
    rest = power - (rounded - ROUNDER)
    series = 0.00967151261 + rest * 0.00132647272
    series = 0.0555073374 + rest * series
    series = 0.240222421 + rest * series
    series = 0.693146978 + rest * series
    return scale_by_low_bits(1.0 + rest * series, rounded)


@compiled
def tanh(x: Vector) -> Vector:
    """A minimax ratio of polynomials, good to float32 rounding. Twice as fast as through exp."""
    x = clamp(x, 8.2)
    s = x * x
    above = 0.134345395 + s * (0.0035595294 + s * (2.16832176e-05 + s * 1.49032432e-08))
    below = 0.467678678 + s * (0.0261191819 + s * (0.000339105095 + s * 8.39642882e-07))
    return (x + (x * s) * above) / (1.0 + s * below)


@compiled
def sigmoid(x: Vector) -> Vector:
    return 0.5 + 0.5 * tanh(0.5 * x)


@compiled
def flush(x: Vector, tiny: float) -> Vector:
    """Zero in place of tiny values, whose products would be denormal and slow."""
    return if_greater(tiny, magnitude(x), 0.0, x)
