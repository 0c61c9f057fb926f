"""python -m realtime.devices"""

from models.command_line import run_command


def main() -> None:
    """List each capture device, its modes, and the one that realtime.run would pick."""
    from realtime.sources.live.listing import describe_devices  # here, since --help does without

    entries = describe_devices()
    print("\n\n".join(entries) or "No capture device was found. Plug the grabber in; a container also needs --device.")


if __name__ == "__main__":
    run_command(main)
