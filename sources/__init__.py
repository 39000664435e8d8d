"""Adapters that turn datasets into records."""

from oven.sources.base import Part, Source, batches
from oven.sources.registry import SOURCES, create_source

__all__ = ["SOURCES", "Part", "Source", "batches", "create_source"]
