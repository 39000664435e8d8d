"""Refusing to start without the libraries of an extra."""

import importlib.util

from oven.schemas.errors import InputError

_MODULES = ("torch", "transformers", "sentencepiece", "onnx")


def require_extra(user: str, extra: str = "vision", *others: str) -> None:
    """`user` is what needs it, with its verb: 'The audit needs'."""
    if missing := [name for name in (*_MODULES, *others) if not importlib.util.find_spec(name)]:
        raise InputError(
            f"{user} {', '.join(missing)}. Install the extra: pip install '.[{extra}]'"
        )
