"""python -m demo"""

import importlib.util
import os
import signal
from contextlib import suppress
from pathlib import Path

from models.card import Precision
from models.command_line import run_command
from models.errors import UserError


def main(
    *,
    port: int = 7860,
    host: str = "127.0.0.1",
    model: list[Path] | None = None,
    backend: str = "auto",
    precision: Precision | None = None,
    device: str | None = None,
    mode: str | None = None,
    certificate: Path | None = None,
    key: Path | None = None,
) -> None:
    """Serve the demo to a browser. Research software, not a medical device.

    Args:
        port: 0 takes any that is free.
        host: The IP address to listen on. Any but loopback needs a password, in NODULESCOPE_PASSWORD.
        model: Bundles' folders, to offer beside the shipped models.
        backend: As for realtime.run.
        precision: As for realtime.run.
        device: A capture device on this machine, such as /dev/video0, or a stream's URL, to offer in the Live tab.
        mode: That device's mode, as for realtime.run.
        certificate: A PEM file, to serve HTTPS. Away from localhost, browsers lend their camera only to HTTPS.
        key: The certificate's private key, if that is in a file of its own.
    """
    from demo.access import PASSWORD_VARIABLE, Access  # late, so that --help is quick
    from demo.equipment import load_equipment

    if not all(map(importlib.util.find_spec, ("gradio", "websockets"))):
        raise UserError("the demo needs Gradio; install it with pip install '.[demo]'")
    access = Access(host, port, os.environ.pop(PASSWORD_VARIABLE, ""), certificate, key)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal must not leave uploads behind
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with access.bind() as listener:
        equipment = load_equipment(model or [], backend, precision, device, mode)
        from demo.web.server import serve  # Gradio is slow to load, so mistakes are reported first

        with suppress(KeyboardInterrupt):  # the ordinary way to end
            serve(equipment, access, listener)


if __name__ == "__main__":
    run_command(main)
