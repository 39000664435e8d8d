"""A finished build: open it and its photos, verify it, and compare it with another."""

from oven.dataset.build import Build, open_build
from oven.dataset.checks import verify
from oven.dataset.comparing import diff

__all__ = ["Build", "diff", "open_build", "verify"]
