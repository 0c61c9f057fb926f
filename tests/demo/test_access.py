"""Who may enter. No port is opened to the network: the rule is tested on the settings, and the gate in process."""

import socket

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

from demo.__main__ import main
from demo.access import Access
from demo.web import gate
from models.errors import UserError

PASSWORD = "correct hörse & +"
LINK = "ws://localhost/visits/page/link"


async def echo_owner(scope, receive, send):
    if scope["type"] == "websocket":
        await (connection := WebSocket(scope, receive, send)).accept()
        await connection.send_text(scope["state"]["owner"])
    else:
        await PlainTextResponse(scope["state"]["owner"] + scope["query_string"].decode())(scope, receive, send)


def client_of(password=""):
    return TestClient(gate.Gate(echo_owner, password), "http://localhost")


def assert_no_socket(client, **headers):
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(LINK, headers=headers):
        pass


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "cart.example", "127.0.0.1.example"])
def test_any_host_but_loopback_demands_a_password(host):
    with pytest.raises(UserError, match="needs a login; set NODULESCOPE_PASSWORD"):
        Access(host)
    access = Access(host, password=PASSWORD)
    assert access.is_exposed_in_clear
    assert PASSWORD not in repr(access)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_does_not(host):
    assert not Access(host).is_exposed_in_clear


def test_mistakes_on_the_command_line_name_their_remedy(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="8 characters or more"):
        Access(password="short")
    with pytest.raises(UserError, match="give a PEM certificate"):
        Access(certificate=tmp_path / "missing.pem")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="choose another --port"):
        Access(port=taken.getsockname()[1]).bind()
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install '\.\[demo\]'"):
        main()


def test_nothing_is_served_before_the_login(monkeypatch):
    monkeypatch.setattr(gate, "WRONG_PASSWORD_DELAY_S", 0)
    client = client_of(PASSWORD)
    assert 'type="password"' in client.get("/").text
    assert "not the password" in client.post("/", data={"password": "wrong"}).text
    client.cookies.set("nodulescope-80", "made.up")
    for path in ("/", "/demo/main.js", "/visits/page/runs/1/files/run.json", "/gradio_api/queue/data"):
        assert client.get(path).status_code == 401
    assert client.post("/gradio_api/queue/join", json={}).status_code == 401
    assert client.put("/visits/page/uploads/ct").status_code == 401
    assert_no_socket(client)

    client.cookies.clear()
    owner = client.post("/", data={"password": PASSWORD}).raise_for_status().text
    with client.websocket_connect(LINK) as link:
        assert link.receive_text() == owner


def test_each_browser_is_told_apart():
    client = client_of()
    first = client.get("/").text
    assert client.get("/?deep_link=folder").text == first
    client.cookies.clear()
    assert client.get("/").text != first


def test_other_sites_pages_are_refused():
    client = client_of()
    client.get("/").raise_for_status()
    assert client.get("/", headers={"host": "rebound.example"}).status_code == 403
    assert client.put("/visits/page/uploads/ct", headers={"origin": "http://localhost:1"}).status_code == 403
    assert_no_socket(client, origin="http://other.example")
