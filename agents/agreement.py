"""Long-distance number agreement in real text: the names of `experiments.agreement`."""

from .experiments.agreement import __all__, __dir__, __getattr__  # noqa: F401
