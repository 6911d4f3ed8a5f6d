"""Settings: the flat `Config` that users write, and the records that it resolves into."""

from .config import Config, checked_changes

__all__ = ["Config", "checked_changes"]
