"""Robots and tasks, as validated TOML. docs/reference/config.md lists the keys."""

from robomdp.config.loading import ConfigLike, bundled_names, load_config
from robomdp.config.schema import Config

__all__ = ["Config", "ConfigLike", "bundled_names", "load_config"]
