"""A finished build: open it and verify it."""

from oven.dataset.build import Build, open_build
from oven.dataset.checks import verify

__all__ = ["Build", "open_build", "verify"]
