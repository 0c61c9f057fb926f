"""python -m realtime.devices"""

from contextlib import closing
from pathlib import Path

from models.command_line import run_command
from models.errors import UserError
from realtime.sources.live.modes import Wish, best_mode, summarise
from realtime.sources.live.node import Node, NotForCapture, explained, node_paths
from realtime.sources.live.reconnecting import NoSignal


def main() -> None:
    """List each capture device, its modes, and the one that realtime.run would pick."""
    entries = ["\n  ".join(lines) for path in node_paths() if (lines := _describe(path))]
    print("\n\n".join(entries) or "No capture device was found. Plug the grabber in; a container also needs --device.")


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


if __name__ == "__main__":
    run_command(main)
