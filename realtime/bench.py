"""python -m realtime.bench"""

from pathlib import Path

from models.command_line import run_command


def main(
    *, source: str, model: str | None = None, json: Path | None = None, max_frames: int = 1000, fps: float | None = None
) -> None:
    """Time every available backend against PyTorch eager, on the same frames.

    Args:
        source: As for realtime.run. A live source is recorded first, then replayed.
        model: A shipped model's name, or a bundle's folder. By default, the one for the source.
        json: Also write the figures here.
        max_frames: Use at most this many frames.
        fps: Take a folder of pictures as a sequence at this rate, not as unrelated stills.
    """
    from realtime.benchmark import benchmark  # here, since --help does without

    benchmark(source, model, json, max_frames, fps)


if __name__ == "__main__":
    run_command(main)
