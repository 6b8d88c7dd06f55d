"""Each role's main tasks in Chromium, with each way of logging in."""

import shutil
import subprocess
from contextlib import contextmanager
from threading import Thread

import oidc_provider_mock
import pytest
import requests
from axe_playwright_python.sync_playwright import Axe
from werkzeug.serving import make_server

from tests.support.browser import browser_page
from tests.support.files import ROOT, program
from tests.support.portal import HOSTILE, PROXY, serving
from tests.support.processes import free_port, wait_until

pytestmark = pytest.mark.deep


def with_login(site, folder, login):
    config = shutil.copytree(site, folder / "site") / "corehours.toml"
    config.write_text(config.read_text().replace(PROXY, login))
    return config.parent


def assert_sound(page):
    found = Axe().run(page).response["violations"]
    assert [
        (one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
    ] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    cut_off = "tables => tables.filter(one => one.scrollWidth > one.clientWidth).map(one => one.ariaLabel)"
    assert page.locator(".scroll").evaluate_all(cut_off) == [], page.url


def test_each_role_by_the_owner_s_link_on_a_phone(site, tmp_path):
    with (
        serving(with_login(site, tmp_path, ""), "--port", free_port()) as server,
        browser_page(390, 800) as page,
    ):
        complaints, link = [], server.stdout.readline().strip()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        page.goto(link)
        assert requests.get(link, timeout=30).status_code == 401

        def follow(name, expected, exact=True):
            page.get_by_role("link", name=name, exact=exact).first.click()
            assert expected in page.locator("main").inner_text()
            assert_sound(page)

        def look_as(user):
            page.get_by_label("or as").fill(user)
            page.keyboard.press("Enter")
            page.get_by_role("heading", name="Your usage").wait_for()

        for name, expected in {
            **{"Queues": "xqueue", "GPUs and licences": "GPU-hours", "Reservations": "No reservations"},
            **{"Shares": "zebras", "Cloud cost": "Each scenario", "Health": "Checks", "Users": HOSTILE},
        }.items():
            follow(name, expected)
        follow(HOSTILE, f"evil{HOSTILE}")
        follow("Explore", "zebras")
        follow("zebras", "Xeno Xerxes (xeno)")
        follow("Xeno Xerxes (xeno)", "xenojob")

        look_as("ulla")
        text = page.locator("main").inner_text()
        assert "520.00" in text and "--cpus-per-task=1" in text and "of the recent usage" in text
        assert_sound(page)
        follow("Jobs", f"ullajob{HOSTILE}")
        follow("7019", "8 USD for 16 core-hours at 0.5")

        look_as("leif")
        follow("Accounts", "quarks")
        follow("quarks", "Burn-down of USD")
        with page.expect_download() as download:
            page.get_by_role("link", name="HTML").first.click()
        assert "quarks: statement for February 2026" in download.value.path().read_text()
        assert complaints == [] and page.outside_requests == []


@contextmanager
def provider():
    server = make_server("127.0.0.1", 0, oidc_provider_mock.app(require_nonce=True), threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


def test_login_with_oidc_under_a_prefix(site, tmp_path, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    url = f"http://127.0.0.1:{(port := free_port())}/usage"
    with provider() as issuer:
        requests.put(
            f"{issuer}/users/u-17", json={"email": "ulla@example.org"}, timeout=30
        ).raise_for_status()
        login = f'url = "{url}"\noidc = {{issuer = "{issuer}", client_id = "portal", user_claim = "email"}}'
        with serving(with_login(site, tmp_path, login), "--port", port), browser_page() as page:
            assert requests.get(f"{url}/api/v1/usage", timeout=30).status_code == 401
            assert requests.get(f"{url}/login/done?code=x&state=y", timeout=30).status_code == 401
            page.goto(f"{url}/jobs?q=7019")
            page.locator("input[name=sub]").fill("u-17")
            page.get_by_role("button", name="Authorize").click()
            page.wait_for_load_state()
            assert page.url == f"{url}/jobs?q=7019", page.locator("body").inner_text()
            assert "Ulla Umeå (ulla)" in page.locator("header").inner_text()
            assert page.get_by_role("link", name="7019").get_attribute("href").startswith("/usage/jobs/")
            page.get_by_role("button", name="Log out").click()
            assert "You have logged out" in page.locator("main").inner_text()
            assert page.request.get(f"{url}/api/v1/usage").status == 401


def test_the_example_proxy(site, tmp_path):
    port, socket = free_port(), tmp_path / "portal.sock"
    example = (ROOT / "deploy" / "portal-nginx.conf").read_text()
    example = example.replace("/run/corehours-portal/portal.sock", str(socket)).replace(
        "/etc/nginx", str(tmp_path)
    )
    (tmp_path / "portal.htpasswd").write_text("ulla:{PLAIN}word\n")
    folders = "".join(
        f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}\n"
        f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port};\n{example} }} }}"
    )
    own = with_login(site, tmp_path, 'prefix = "/usage"\nuser_header = "X-Forwarded-User"')
    nginx = [program("/usr/sbin/nginx"), "-e", tmp_path / "errors", "-c", tmp_path / "nginx.conf"]
    with serving(own, "--socket", socket), subprocess.Popen(nginx) as proxy:
        try:
            wait_until((tmp_path / "pid").exists, "the proxy", 30)
            url, forged = (
                f"http://127.0.0.1:{port}/usage",
                {"X-Forwarded-User": "stina", "X_Forwarded_User": "stina"},
            )
            assert requests.get(f"{url}/", headers=forged, timeout=30).status_code == 401
            page = requests.get(f"{url}/", headers=forged, auth=("ulla", "word"), timeout=30)
            assert (
                "Ulla Umeå" in page.text
                and 'href="/usage/static/portal.css"' in page.text
                and "Health" not in page.text
            )
            assert socket.stat().st_mode & 0o777 == 0o660
        finally:
            proxy.terminate()
