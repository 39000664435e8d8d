"""`oven export`: a build in another format."""

from oven.dataset.exporting.folder import Export, export

__all__ = ["Export", "export"]
