"""The 20 languages of Chaabouni et al. (2019), in the keys of a language file."""

from typing import Any

_ORDERS: dict[str, Any] = {
    "forward": "forward",
    "backward": "backward",
    "noniconic1": [[1, 4, 3, 2, 5]],
    "noniconic2": [[2, 3, 5, 4, 1]],
    "noniconic3": [[4, 1, 2, 5, 3]],
    "free": "free",
}
_DISTANCE = {"orders": "free", "markers": True, "min_segments": 3, "max_segments": 3}

PAPER: dict[str, dict[str, Any]] = {
    **{
        name + suffix: {"orders": orders, "markers": bool(suffix)}
        for name, orders in _ORDERS.items()
        for suffix in ("", "-markers")
    },
    **{syntax: {**_DISTANCE, "syntax": syntax} for syntax in ("local", "long-distance")},
    **{
        f"{syntax}-control{draw}": {**_DISTANCE, "syntax": syntax, "control": draw}
        for syntax in ("local", "long-distance")
        for draw in (1, 2, 3)
    },
}
