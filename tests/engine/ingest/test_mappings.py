"""A site that reads tables of jobs through a column mapping."""

import io
import zipfile
from datetime import UTC, datetime

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.store.archive import archive_folder, archived_blocks
from corehours.store.erasures import NOBODY
from corehours.store.ledger import open_ledger
from tests.support.sites import build, command, contents, csv_site, one, query

TABLE = """id,mail,title,folder,created,began,ended,milli
1,ann@example.org,first,/home/ann,2026-03-14 09:00:00,2026-03-14 10:00:00,2026-03-14 11:00:00,1500
2,bob@example.org,secret,/secret,2026-03-14 09:00:00,2026-03-14 10:00:00,2026-03-14 11:00:00,4000
2,bob@example.org,secret,/secret,2026-03-14 09:00:00,2026-03-14 10:00:00,2026-03-14 12:00:00,4000
"""
CORE_HOURS = "SELECT sum(num_cores * run_seconds) / 3600 FROM job_runs"


def mapping(cores="ceil(milli / 1000)", user="split_part(mail, '@', 1)"):
    return f"""count_every_row = true
        [clusters.c.columns]
        job_id = "id"
        job_name = "lower(title)"
        user_name = "{user}"
        start_time = "began"
        finish_time = "ended"
        num_cores = "{cores}"
    """


def site_of(folder, more, text=TABLE):
    site = csv_site(folder, more=more)
    (site / "in" / "jobs.csv").write_text(text)
    other = pyarrow.csv.read_csv(io.BytesIO(text.replace("-03-14", "-03-15").encode()))
    pq.write_table(other, site / "in" / "part-0.parquet")
    return site


def archived(site):
    place = Site.locate(site)
    with open_ledger(place) as ledger:
        segments = [document.segments for document in ledger.documents.values()]
    return b"".join(block for own in segments for block in archived_blocks(archive_folder(place), own, 0))


def test_a_new_or_changed_mapping_reads_the_files_again(tmp_path):
    site = site_of(tmp_path / "a", "")
    build(site)
    build(csv_site(site, more=mapping()))
    assert one(site, CORE_HOURS) == 2 * (2 + 4 + 8)
    for file in (site / "in").iterdir():
        file.unlink()
    build(csv_site(site, more=mapping("milli // 1000")))
    assert one(site, CORE_HOURS) == 2 * (1 + 4 + 8)
    build(fresh := site_of(tmp_path / "b", mapping("milli // 1000")))
    assert contents(site) == contents(fresh)


def test_a_wrong_mapping_is_refused_before_anything_is_read(tmp_path):
    site = site_of(tmp_path, mapping("cpus"))
    with pytest.raises(
        ConfigError, match=r"line 12: in/jobs.csv .*clusters.c.columns.num_cores.* are id, mail"
    ):
        build(site)
    assert archived(site) == b""
    assert command("validate", "--site", site).code == 2


def test_init_proposes_and_validate_shows_the_first_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs.csv").write_text(TABLE.replace("milli", "cpu_milli"))
    assert command("init", "jobs.csv", "--timezone", "Asia/Tokyo").code == 0
    assert Site.locate(tmp_path).settings.clusters["csv"].count_every_row
    (row,) = command("validate", "jobs.csv", "--rows", "1", "--format", "json").json
    assert (row["line"], row["num_cores"], row["max_mem_gb"]) == (2, 2, None)
    assert row["start_time"] == "2026-03-14T10:00:00+09:00"
    assert "2026-03-14T12:00:00" in command("validate", "jobs.csv").out


def test_init_leaves_out_a_table_that_the_mapping_does_not_fit(tmp_path):
    site = site_of(tmp_path, "")
    (site / "in" / "z.csv").write_text("job,cpus,start,end\n1,2,1774742400,1774742460\n")
    assert (
        "z.csv: this table of jobs has other" in command("init", site / "in", "--site", site, "--force").err
    )
    files = Site.locate(site).settings.clusters["csv"].files
    assert [entry.path for entry in files] == ["in/jobs.csv", "in/part-0.parquet"]


@pytest.mark.deep
def test_erasing_and_exporting_a_person(tmp_path):
    build(site := site_of(tmp_path, mapping()))
    assert command("export", "person", "bob", "--out", tmp_path / "bob.zip", "--site", site).code == 0
    lines = zipfile.ZipFile(tmp_path / "bob.zip").read("archived_lines.csv").decode()
    assert (lines.count("bob@example.org"), lines.count("ann")) == (4, 0)
    erased = command("erase", "bob", "--yes", "--site", site)
    assert erased.code == 0, erased.err
    assert "everything except the name in the columns mail, milli," in erased.err
    (site / "in" / "part-0.parquet").rename(site / "in" / "part-1.parquet")
    later = pyarrow.csv.read_csv(io.BytesIO(TABLE.replace("-03-14", "-03-16").encode()))
    pq.write_table(later, site / "in" / "part-2.parquet")
    build(site)
    assert not [word for word in (b"bob", b"secret", b"PAR1") if word in archived(site)]
    assert query(site, "SELECT DISTINCT job_name FROM job_runs WHERE user_name != 'ann'") == [(None,)]
    assert one(site, CORE_HOURS) == 3 * (2 + 4 + 8)


@pytest.mark.deep
def test_retention_drops_the_text_of_old_rows_only(tmp_path):
    today = datetime.now(UTC).date().isoformat()
    header, ann, *bob = TABLE.splitlines(True)
    text = header + bob[0].replace("2026", "2020") + ann.replace("2026-03-14", today)
    site = site_of(tmp_path, mapping() + "\n[retention]\ntext_after_months = 2", text)
    assert command("run", "--site", site).code == 0
    assert (b"secret" in archived(site), archived(site).count(b"/home/ann")) == (False, 2)


def test_a_name_that_the_table_does_not_spell_is_not_erased(tmp_path):
    build(site := site_of(tmp_path, mapping(user="upper(mail[:3])")))
    refused = command("erase", "BOB", "--yes", "--site", site)
    assert (refused.code, "nothing was erased" in refused.err) == (1, True)
    with (site / "corehours.toml").open("a") as file:
        file.write("\n[retention]\nnames_after_months = 1\n")
    build(site)
    assert not (site / "warehouse" / "archive" / "erasures.json").exists()


def test_an_erasure_leaves_a_longer_name_in_a_folder_that_gives_a_column():
    erasures = NOBODY.with_person(["bob"], [], covers_new_files=True)
    (anon,) = erasures.pseudonyms
    path = erasures.renamed("bob_x/account=bob_lab/queue=bob/bob_1.csv", is_path=True)
    assert path == f"{anon}_x/account=bob_lab/queue={anon}/{anon}_1.csv"


def test_an_erasure_may_not_move_usage_to_another_account(tmp_path):
    more = """account = "if(mail = 'bob@example.org', 'physics', 'other')"\n"""
    build(site := site_of(tmp_path, mapping() + more))
    refused = command("erase", "bob", "--yes", "--site", site)
    assert (refused.code, "would give other figures without bob" in refused.err) == (1, True)


def test_only_another_file_repeats_a_row(tmp_path):
    site = site_of(tmp_path, mapping())
    (site / "in" / "again.csv").write_text(TABLE.replace("1,ann", "3,ann"))
    build(site)
    assert one(site, "SELECT count(*) FROM job_runs") == 7
    assert one(site, "SELECT sum(duplicate) FROM input_files") == 2


def test_a_folder_of_parts_that_is_written_anew_each_night(tmp_path):
    site = csv_site(tmp_path, more=mapping(user="login"))
    table = pyarrow.csv.read_csv(io.BytesIO(TABLE.encode())).append_column("login", [["ann", "bob", "bob"]])
    for rows in (table[:2], table):
        pq.write_to_dataset(rows, site / "in", ["login"], existing_data_behavior="delete_matching")
        build(site)
    usage = "SELECT user_name, sum(num_cores * run_seconds) / 3600 FROM job_runs GROUP BY 1 ORDER BY 1"
    assert query(site, usage) == [("ann", 2), ("bob", 4 + 8)]
    refused = command("erase", "bob", "--yes", "--site", site)
    assert (refused.code, "nothing was erased" in refused.err) == (1, True)
