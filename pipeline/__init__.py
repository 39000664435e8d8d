"""The build: stages as plain functions, and the Beam wiring over them."""

from oven.pipeline.checking import check
from oven.pipeline.kb_from_dumps import build_kb
from oven.pipeline.launch import build
from oven.pipeline.previewing import preview
from oven.pipeline.trying_out import demo

__all__ = ["build", "build_kb", "check", "demo", "preview"]
