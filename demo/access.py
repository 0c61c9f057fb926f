"""Where the demo listens, and who may enter."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from models.errors import UserError

PASSWORD_VARIABLE = "NODULESCOPE_PASSWORD"  # not a flag, since `ps` shows those to everyone
MIN_PASSWORD_LENGTH = 8


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    """Settings that would open the demo to the network without a login cannot be made."""

    host: str = "127.0.0.1"
    port: int = 0
    password: str = field(default="", repr=False)
    certificate: Path | None = None
    key: Path | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.port < 2**16:
            raise UserError("--port must be between 0 and 65535")
        if not (self.password or is_loopback(self.host)):
            raise UserError(f"--host {self.host!r} is not loopback, so it needs a login; set {PASSWORD_VARIABLE}")
        if 0 < len(self.password) < MIN_PASSWORD_LENGTH:
            raise UserError(f"{PASSWORD_VARIABLE} is too short; use {MIN_PASSWORD_LENGTH} characters or more")
        if self.certificate or self.key:
            self._check_certificate()

    @property
    def is_exposed_in_clear(self) -> bool:
        return not (self.certificate or is_loopback(self.host))

    def bind(self) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise UserError(
                f"cannot listen on {self.host} port {self.port}: {cause}; choose another --port or --host"
            ) from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small messages wait 40 ms
        return listener

    def url(self, listener: socket.socket) -> str:
        address, port = listener.getsockname()[:2]
        host = f"[{address}]" if ":" in address else address
        host = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
        return f"{'https' if self.certificate else 'http'}://{host}:{port}"

    def _check_certificate(self) -> None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate or "", self.key, password="")
        except OSError as error:
            raise UserError(
                "--certificate and --key cannot be read; give a PEM certificate and its key, without a passphrase"
            ) from error
