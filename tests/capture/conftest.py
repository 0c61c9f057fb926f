import pytest

from realtime.sources.live import device, reconnecting, stream


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(reconnecting, "RETRY_S", 0.05)
    monkeypatch.setattr(reconnecting, "BLANK_INTERVAL_S", 0.03)
    monkeypatch.setattr(device, "INPUT_CHECK_S", 0.05)


@pytest.fixture
def impatient(monkeypatch):
    """Shorter time-outs, for the tests that wait them out."""
    monkeypatch.setattr(reconnecting, "SIGNAL_TIMEOUT_S", 0.5)
    monkeypatch.setattr(stream, "OPEN_TIMEOUT_S", 2.0)
    for module in (device, stream):
        monkeypatch.setattr(module, "STALL_TIMEOUT_S", 1.2)
