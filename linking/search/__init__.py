"""The indexes that find entities by an exact name or by BM25."""
