"""A finished build: open it and its photos, verify it, compare it with another, and export it."""

from oven.dataset.build import Build, open_build
from oven.dataset.comparing import diff
from oven.dataset.exporting import Export, export
from oven.dataset.verdicts import read_verdicts, write_verdicts
from oven.dataset.verifying import verify

__all__ = [
    "Build",
    "Export",
    "diff",
    "export",
    "open_build",
    "read_verdicts",
    "verify",
    "write_verdicts",
]
