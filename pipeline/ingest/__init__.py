"""From files as they are downloaded to a panel."""

from pipeline.ingest.reader import read_panel

__all__ = ["read_panel"]
