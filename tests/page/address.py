"""The page's address: through a restart, a tunnel and a real TLS proxy."""
from __future__ import annotations

import http.server
import queue
import shutil
import socket
import subprocess
import threading
from urllib.parse import urlsplit

from cases import Skipped
from chromium import PUBLIC_NAME, Page
from fakes import Fake
from scratch import Scratch, until

from .support import APPROVALS, LARGE, ask, bash, end_server, open_wall, tile


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def take_pushes() -> tuple[str, queue.Queue[str]]:
    """Stands in for ntfy. Returns its address, and the links that it is given."""
    links: queue.Queue[str] = queue.Queue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            links.put(self.headers["Click"])
            self.send_response_only(200)
            self.end_headers()

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/topic", links


def scan(home: Scratch, rows: list[str]) -> str:
    """Reads a QR code as a camera would see it on a dark terminal."""
    halves = [[0 if c not in lit else 255 for c in row for _ in range(4)] for row in rows for lit in ("█▀", "█▄")]
    header = f"P5 {len(halves[0])} {len(halves) * 4} 255\n".encode()
    (home.home / "code.pgm").write_bytes(header + b"".join(bytes(half) * 4 for half in halves))
    return subprocess.run(["zbarimg", "-q", "--raw", home.home / "code.pgm"], capture_output=True, text=True, env=home.env, check=True).stdout.strip()


def test_an_open_page_outlasts_a_restart_only_if_its_token_is_kept(home: Scratch, page: Page) -> None:
    agent = Fake(home, "status")
    open_wall(home, page)
    end_server(home)
    page.shows("#offline", "keep_token")

    home.configure("[web]\nkeep_token = true")
    address = open_wall(home, page)
    end_server(home)
    page.shows("#offline", "connection is lost")
    agent.ask("status", "busy")
    assert home.web() == address
    page.shows(tile(agent), "working")
    page.hides("#offline")

    assert urlsplit(home.web("--new-token")).port == urlsplit(address).port
    page.shows("#offline", "no longer valid")
    assert page.call("Storage.getCookies")["cookies"] == []


def test_a_push_leads_through_a_proxy_to_its_agent_in_a_browser_that_has_been_there(home: Scratch, page: Page) -> None:
    if not (shutil.which("caddy") and shutil.which("zbarimg")):
        raise Skipped("it needs caddy and zbarimg")
    (ntfy, links), port = take_pushes(), free_port()
    origin = f"https://{PUBLIC_NAME}:{port}"
    home.write(".config/supervise/config.toml",
               f"[alerts]\nsound = false\ndesktop = false\nntfy_url = '{ntfy}'\n[web]\npublic_url = '{origin}'\n[teams]\n{APPROVALS}")
    local = urlsplit(home.web())
    options = "admin off\nskip_install_trust\nauto_https disable_redirects"
    home.write("Caddyfile", f"{{\n{options}\n}}\n{origin} {{\nbind 127.0.0.1\ntls internal\nreverse_proxy {local.netloc}\n}}\n")
    proxy = home.window("exec caddy run --config ~/Caddyfile")
    until("the proxy has its certificate", lambda: listens(port) and "obtained successfully" in home.tmux("capture-pane", "-pJ", "-S-", "-t", proxy))
    agent = Fake(home, "status")
    _, printed, *code = home.read("address").splitlines()
    assert scan(home, code) == printed == origin + local.path
    until("the proxy serves", lambda: "errorText" not in page.call("Page.navigate", url=origin), step=0.2)
    open_wall(home, page, printed)
    assert page.call("Page.getInstallabilityErrors")["installabilityErrors"] in ([], [{"errorId": "not-from-secure-origin", "errorArguments": []}])
    assert '"standalone"' in page.call("Page.getAppManifest")["data"]

    ask(page, agent, bash("make deploy"))
    link = links.get(timeout=60)
    assert link.startswith(origin) and local.path.strip("/") not in link
    page.new_tab()
    page.go(link)
    page.shows(f"{LARGE} .command", "make deploy")
    page.click(f"{LARGE} .approve")
    assert '"allow"' in agent.ask("decision")["stdout"]

    page.become_another_browser()
    page.go(link)
    page.shows("body", "has not opened the page before")
