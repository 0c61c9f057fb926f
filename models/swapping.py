"""Swaps a network's modules for others that compute the same, as its forms for a GPU and for a CPU do."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

type Replacements = Mapping[type[nn.Module], Callable[[Any], nn.Module]]


def swapped(module: nn.Module, replacements: Replacements) -> nn.Module:
    """In place. A replacement sees to its own children."""
    if replacement := replacements.get(type(module)):
        return replacement(module)
    for name, child in module.named_children():
        setattr(module, name, swapped(child, replacements))
    return module
