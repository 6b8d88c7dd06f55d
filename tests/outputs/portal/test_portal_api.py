"""The API, the limits, and a new night. Each user has 20 runs of 16 core-hours."""

import shutil
from xml.etree import ElementTree

import pytest

from corehours.core.errors import ConfigError
from corehours.outputs.portal.app import create_app
from tests.support.portal import get
from tests.support.sites import build, command


def test_usage_is_what_the_command_gives(site, app):
    options = {
        "metrics": "runs,charges",
        "by": "unit,month",
        "from": "2026-02",
        "to": "2026-02",
        "compare": "previous",
    }
    typed = command(
        "usage", *(f"--{name}={value}" for name, value in options.items()), "--format=json", "--site", site
    )
    assert get(app, "/api/v1/usage?" + "&".join(map("=".join, options.items()))).json == typed.json
    assert get(app, "/api/v1/usage?metrics=core_hours", "ulla@example.org").json == [
        {"account": "quarks", "core_hours": 320}
    ]
    assert get(app, "/api/v1/usage?metrics=core_hours", "leif").json == [
        {"account": "quarks", "core_hours": 960}
    ]
    assert "no parameter 'acount'" in get(app, "/api/v1/usage?acount=quarks").json["error"]


def test_jobs_are_paged_and_each_has_its_details(app):
    address, runs = "/api/v1/jobs?limit=7&where=unit=physics&month=2026-01", []
    while address:
        response = get(app, address)
        runs += response.json
        address = response.headers.get("Link", "").partition(">")[0][1:]
    assert len({run["run_id"] for run in runs}) == len(runs) == 3 * 11
    details = get(app, f"/api/v1/jobs/{runs[0]['run_id']}", "leif").json
    assert details["related"]["job_charges"][0]["amount"] == 8 and "source_file" not in details
    described = get(app, "/api/v1/openapi.json").json["paths"]
    assert set(described) == {"/usage", "/jobs", "/jobs/{run_id}"}


def test_coldfront_s_request(app, monkeypatch):
    address = (
        "/xdmod/open-sesame/controllers/user_interface.php?operation=get_data&realm=Jobs&group_by=pi&format=xml"
        '&statistic=total_cpu_hours&start_date=2026-01-01&end_date=2030-01-01&resource_filter="alder,gone"&pi_filter='
    )
    assert get(app, address + '"quarks"', None).status_code == 404
    monkeypatch.setenv("COREHOURS_COLDFRONT_SECRET", "open-sesame")
    (row,) = ElementTree.fromstring(get(app, address + '"quarks"', None).data).find("rows")
    assert [cell.find("value").text for cell in row] == ["quarks", "960.0000"]
    assert len(ElementTree.fromstring(get(app, address + '"nobody"', None).data).find("rows")) == 0


def test_limits_and_a_new_night_need_no_restart(site, app, tmp_path):
    own = shutil.copytree(site, tmp_path / "site")
    app, config = create_app(own), own / "corehours.toml"
    assert get(app, "/api/v1/usage?metrics=runs&by=none").json == [{"runs": 100}]
    with (own / "jobs.csv").open("a") as file:
        file.write(f"9,ulla,quarks,,q,completed,1,0,1,1,1{',2026-02-20T00:00:00Z' * 3}\n")
    build(own)
    assert get(app, "/api/v1/usage?metrics=runs&by=none").json == [{"runs": 101}]
    config.write_text(config.read_text() + "\nmax_rows = 10\n")
    for address in ("/api/v1/usage?by=day", "/explore?by=day", "/jobs?csv=1"):
        response = get(app, address)
        assert response.status_code == 422 and "more than 10" in response.text
    config.write_text(config.read_text() + "query_seconds = 0.001\n")
    slow = get(
        app, "/api/v1/usage?metrics=utilization,charges,job_count&by=week&from=1971-01&to=2200-01&top=1"
    )
    assert slow.status_code == 503 and "takes more than the portal allows" in slow.json["error"]
    config.write_text("[portal\n")
    assert get(app, "/").status_code == 503


def test_a_header_needs_its_secret_or_a_socket(site):
    with pytest.raises(ConfigError, match="anyone on this machine could send X-User"):
        create_app(site)
