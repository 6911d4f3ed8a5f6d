"""Dealing sources and targets out to tiles of 16 lanes, so that few lanes idle."""

import numpy as np

from brica_env.arrays import Floats, Indices, Tokens, lengths

from .passes import Work
from .vector import LANES


def plan(
    sources: Tokens, targets: Tokens, owners: Indices, weights: Floats, batches: Indices
) -> Work:
    """Lay out targets, given each one's source and batch, both in rising order."""
    source_lengths = lengths(sources)
    target_lengths = lengths(targets)
    count = int(batches.max(initial=0)) + 1
    fresh = np.diff(owners, prepend=-1) != 0
    # A source's targets share a lane, up to the number that spreads a batch evenly over its tiles.
    lanes = -(-np.bincount(batches[fresh], minlength=count) // LANES) * LANES
    depths = np.bincount(batches, minlength=count) / np.maximum(lanes, 1)
    depths = np.maximum(1, np.ceil(depths - 0.3)).astype(np.intp)
    nth = np.arange(len(owners)) - np.flatnonzero(fresh)[np.cumsum(fresh) - 1]
    firsts = np.flatnonzero(nth % depths[batches] == 0)
    runs = np.diff(firsts, append=len(owners))
    # A tile takes as long as its longest lane, so like goes with like.
    sizes = source_lengths[owners[firsts]] + target_lengths[firsts]
    order = np.lexsort((-sizes, -runs, batches[firsts]))
    firsts = firsts[order]
    runs = runs[order]
    filled = np.bincount(batches[firsts], minlength=count)
    edges = np.concatenate([[0], np.cumsum(-(-filled // LANES))])
    skipped = edges[:-1] * LANES - (np.cumsum(filled) - filled)
    places = np.arange(len(firsts)) + skipped[batches[firsts]]
    tile_counts, tile_targets = np.zeros((2, edges[-1], LANES), np.intp)
    tile_counts.ravel()[places] = runs
    tile_targets.ravel()[places] = firsts
    # An idle lane repeats its tile's first source, so that it never lengthens the tile.
    tile_targets = np.where(tile_counts > 0, tile_targets, tile_targets[:, :1])
    return Work(
        sources,
        source_lengths,
        targets,
        target_lengths,
        weights,
        np.zeros(len(targets)),
        owners[tile_targets],
        tile_targets,
        tile_counts,
        edges,
    )


def by_length(source_lengths: Indices) -> Indices:
    """[tiles, lane] rows for generation. The last row is repeated to fill its tile."""
    order = np.argsort(source_lengths, kind="stable")
    return np.pad(order, (0, -len(order) % LANES), "edge").reshape(-1, LANES)
