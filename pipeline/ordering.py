"""Sorting by several columns, of which the first nearly always decides."""

import numpy as np
import polars as pl


def in_order(frame: pl.DataFrame, first: str, *others: str) -> pl.DataFrame:
    """As `frame.sort(first, *others, nulls_last=True)`, but only ties are compared in full."""
    if not frame[first].is_sorted(nulls_last=True):
        frame = frame.sort(first, nulls_last=True)
    keys = frame[first]
    same = keys.head(-1).eq_missing(keys.tail(-1)).to_numpy()
    if not same.any():
        return frame
    tied = np.flatnonzero(np.append(same, False) | np.insert(same, 0, False))
    by_all = frame[tied].select(pl.arg_sort_by(first, *others, nulls_last=True)).to_series()
    order = np.arange(frame.height)
    order[tied] = tied[by_all.to_numpy()]
    return frame[order]
