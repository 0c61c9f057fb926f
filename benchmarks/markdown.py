"""Tables to paste into the docs."""


def print_heading(*columns: str) -> None:
    """The first column is text, and the others are figures."""
    print(f"\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}", flush=True)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
