"""What the pages say, and where their links lead. Each user has 20 runs of 16 core-hours."""

import re
import shutil
from html import unescape

import pytest

from corehours.outputs.portal.app import create_app
from corehours.outputs.portal.pages.personal import own_branches
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.portal import COLUMNS, PROXY, SECRET, get, headers_of, portal_site
from tests.support.sites import build, make_site


def words_of(app, address, user="stina"):
    main = get(app, address, user).text.partition("<main")[2].partition("</main>")[0]
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", main)).split())


def link(app, address, text, user="stina"):
    return unescape(re.search(rf'href="([^"]+)"[^>]*>{text}</a>', get(app, address, user).text)[1])


@pytest.fixture(scope="module")
def wider_site(tmp_path_factory):
    """The unit above Ulla's account has an allocation, and her account also works on a second cluster."""
    site = portal_site(tmp_path_factory.mktemp("wider"))
    with (site / "awards.csv").open("a") as file:
        file.write("physics,4321,2026-01,2026-06,dee@example.org\nzoology,8765,2026-01,2026-06,\n")
    times = "2026-02-08T00:00:00Z,2026-02-08T00:00:00Z,2026-02-08T01:00:00Z"
    (site / "birch.csv").write_text(f"{COLUMNS}1,mats,quarks,,q,completed,2,0,1,1,1,{times}\n")
    with (site / "corehours.toml").open("a") as file:
        file.write('\n[clusters.birch]\nscheduler = "csv"\nfiles = ["birch.csv"]\n')
    build(site)
    return site


@pytest.fixture
def wider(wider_site, monkeypatch):
    monkeypatch.setenv("COREHOURS_PROXY_SECRET", SECRET)
    return create_app(wider_site)


def test_an_allocation_above_an_account_shows_to_those_who_draw_on_it(wider):
    for address, user in (("/", "ulla"), ("/accounts", "leif"), ("/account?name=quarks", "leif")):
        text = words_of(wider, address, user)
        assert "physics 3,840.00 4,321.00" in text and "zoology" not in text
    assert get(wider, "/account?name=physics", "leif").status_code == 404


def test_a_unit_s_page_has_the_figures_of_its_accounts(wider):
    text = words_of(wider, "/account?name=physics", "dee")
    assert "Core-hours 962" in text and "Burn-down" in text and "Nobody ran" not in text
    assert link(wider, "/account?name=physics", "quarks", "dee") == "/account?name=quarks"
    assert "no usage of an account named quark." in words_of(wider, "/account?name=quark")


def test_fair_share_is_only_of_the_user_s_own_clusters():
    places = [("alder", "/chip", "account"), ("alder", "/chip/ulla", "user"), ("birch", "/chip", "account")]
    nodes = [dict(zip(("cluster", "path", "kind"), place, strict=True)) for place in places]
    assert own_branches(nodes) == nodes[:2]


def test_only_staff_see_which_file_a_job_came_from(app):
    address = link(app, "/jobs", "7019", "ulla")
    assert "jobs.csv, line" in words_of(app, address) and "jobs.csv" not in words_of(app, address, "ulla")


def test_a_step_down_keeps_a_filter_by_time(app):
    address = link(app, "/explore?by=user&account=quarks&where=month=2026-01", "mats")
    assert len(get(app, f"{address}&csv=1").text.splitlines()) == 1 + 11


def test_a_mistyped_filter_of_jobs_is_pointed_out(app):
    assert "did you mean completed?" in words_of(app, "/jobs?state=complete", "ulla")
    assert "did you mean completed?" in get(app, "/jobs?state=complete&csv=1", "ulla").text
    assert "did you mean uqueue?" in get(app, "/api/v1/jobs?where=queue=uqueu", "ulla").json["error"]
    assert "xeno" not in get(app, "/api/v1/jobs?user=xen", "ulla").text
    assert get(app, "/api/v1/jobs?user=ulla&month=2025-01").json == []


def test_a_repeated_filter_takes_all_its_values(app):
    assert get(app, "/api/v1/usage?metrics=runs&by=none&user=ulla&user=xeno").json == [{"runs": 40}]


def test_an_empty_period_has_a_way_out(app):
    assert "7019" in words_of(app, link(app, "/jobs?month=2020-01&q=7019", "Look in all the records"))
    assert "zebras" in words_of(app, link(app, "/shares?day=2020-01-01", "The latest days"))


def test_forms_and_links_keep_what_was_chosen(app):
    assert "from=2026-01-21" in link(app, "/?from=1900-01&to=2026-12", "The jobs behind this", "ulla")
    assert '"month" selected' in get(app, "/explore?by=queue,user,month").text
    assert 'name="node" value="/quarks"' in get(app, "/shares?node=/quarks").text


@pytest.mark.parametrize("period", ["to=0026-01-05", "from=9999-12-30", "from=0026-01-01&to=2026-01"])
def test_a_half_typed_year_is_refused(app, period):
    assert "its year must be from 1900 to 2999" in words_of(app, f"/?{period}")


def test_figures_say_their_units(app):
    table = get(app, link(app, "/queues", "CSV").replace("csv=1", "csv=2")).text
    assert table.startswith("queue,core_hours,runs,wait_p50_hours,")
    assert "CPU efficiency (%)" in words_of(app, "/explore?metrics=cpu_efficiency&by=month")
    assert "Job's cores" in words_of(app, "/queues")


def test_redirects_do_not_name_the_host_behind_the_proxy(app):
    behind = {"SCRIPT_NAME": "/usage", "PATH_INFO": ""}
    response = app.test_client().get(headers=headers_of("ulla"), environ_overrides=behind)
    assert response.location == "/usage/"
    assert get(app, "/login", "ulla").location == "/"


def test_no_link_of_a_new_user_or_an_empty_site_leads_to_an_error(site, app, tmp_path):
    empty = shutil.copytree(site, tmp_path / "site", ignore=shutil.ignore_patterns("warehouse"))
    (empty / "jobs.csv").write_text(COLUMNS)
    build(empty)
    for own, user in ((app, "newcomer"), (empty_app := create_app(empty), "stina")):
        for address in set(re.findall(r'<a [^>]*href="(/[^"]*)"', get(own, "/", user).text)):
            assert get(own, unescape(address), user).status_code == 200, address
    assert "No job has been priced yet." in words_of(empty_app, "/cost")


def test_a_lone_bar_does_not_fill_the_chart(app):
    assert 'x="40.0"' in get(app, "/explore?by=year").text


def test_staff_pages_open_where_a_large_lagging_cluster_ends(tmp_path, monkeypatch):
    monkeypatch.setenv("COREHOURS_PROXY_SECRET", SECRET)
    write_jobs(tmp_path / "large.csv", Job(1, JANUARY + 10 * DAY, cores=1000))
    write_jobs(tmp_path / "small.csv", Job(2, JANUARY + 70 * DAY))
    config = f'timezone = "UTC"\n[portal]\nstaff = ["stina"]\n{PROXY}\n' + "".join(
        f'[clusters.{name}]\nscheduler = "csv"\nfiles = ["{name}.csv"]\n' for name in ("small", "large")
    )
    build(make_site(tmp_path, config))
    app = create_app(tmp_path)

    def last_day(address, user="stina"):
        return re.search(r'name="to"[^>]*value="([^"]+)"', get(app, address, user).text)[1]

    assert last_day("/clusters") == "2026-01-11"
    assert last_day("/queues?cluster=small") == last_day("/", "ann") == "2026-03-12"
    make_site(tmp_path, f"{config}retired = true\n")
    assert last_day("/clusters") == "2026-03-12"
