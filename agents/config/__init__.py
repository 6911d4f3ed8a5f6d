"""Settings: the flat `Config` that users write, and the records that it resolves into."""

from .config import Config

__all__ = ["Config"]
