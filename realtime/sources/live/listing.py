"""What each capture device offers, in words."""

from contextlib import closing
from pathlib import Path

from models.errors import UserError
from realtime.sources.live.modes import Wish, best_mode, summarise
from realtime.sources.live.node import Node, NotForCapture, explained, node_paths
from realtime.sources.live.reconnecting import NoSignal


def describe_devices() -> list[str]:
    return ["\n  ".join(lines) for path in node_paths() if (lines := _describe(path))]


def _describe(path: Path) -> list[str]:
    lines = []
    try:
        with closing(Node(path)) as node:
            lines.append(f"{path}: {node.identity.model} at {node.identity.port}")
            if name := node.input().name.decode(errors="replace"):
                lines.append(f"input: {name}")
            modes = node.modes(Wish())
    except NotForCapture:
        return []
    except OSError as error:
        return [*lines, str(explained(path, error))]
    except (NoSignal, UserError) as fault:
        return [*lines, str(fault)]
    return [*lines, f"picks: {best_mode(modes, Wish())}", "modes:", *(f"  {entry}" for entry in summarise(modes))]
