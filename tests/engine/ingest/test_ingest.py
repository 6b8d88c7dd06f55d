import bz2
import gzip
import json
import lzma
import shutil
import stat

import duckdb
import pytest
import zstandard

from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.engine.ingest.forget import forget, recall
from corehours.engine.workspace import open_workspace
from tests.support import pbs
from tests.support.jobs import DAY, HEADER, JANUARY, Job, csv_text, write_jobs
from tests.support.sites import build, command, contents, csv_site, make_site, one, one_cluster, query

LOCAL_LINE = "1,ann,lab,1,4,1,2026-01-10T00:00:00,2026-01-10T00:00:00,2026-01-10T01:00:00\n"


@pytest.fixture
def site(tmp_path):
    return csv_site(tmp_path / "site")


def job_ids(site):
    return [int(number) for (number,) in query(site, "SELECT job_id FROM job_runs ORDER BY job_id::INT")]


def archived_text(site):
    segments = (site / "warehouse" / "archive").rglob("*.zst")
    return b"".join(zstandard.open(path).read() for path in segments).decode()


def test_a_grown_log_is_read_from_where_it_stopped(site):
    log = write_jobs(site / "in" / "log.csv", *map(Job, range(1, 101)))
    build(site)
    with log.open("a") as file:
        file.write(Job(101, JANUARY + 70 * DAY).line)
    workspace = build(site)
    assert workspace.ingested.records == 1
    assert [key.month for key in workspace.built["job_runs"]] == ["2026-03"]
    assert archived_text(site).count(Job(100).line) == 1
    assert query(site, "SELECT records, kept FROM input_files") == [(101, 101)]
    assert one(site, "SELECT source_line FROM job_runs WHERE job_id = '101'") == 102


def test_nothing_new_builds_nothing(site):
    write_jobs(site / "in" / "a.csv", Job(1)).touch()
    build(site)
    (site / "in" / "a.csv").touch()
    workspace = build(site)
    assert workspace.ingested.files == 0
    assert not any(workspace.built.values())
    assert workspace.publication.changed == {}


def test_rotation_keeps_what_is_gone_and_does_not_swell_the_ledger(site):
    for number in range(1, 6):
        for older in (2, 1):
            if (site / "in" / f"log.{older}").exists():
                (site / "in" / f"log.{older}").replace(site / "in" / f"log.{older + 1}")
        write_jobs(site / "in" / "log.1", Job(number))
        read = build(site).ingested
        assert (read.records, read.warnings) == (1, [])
    assert job_ids(site) == [1, 2, 3, 4, 5]
    assert query(site, "SELECT status, count(*) FROM input_files GROUP BY 1 ORDER BY 1") == [
        ("copy", 2),
        ("read", 5),
    ]


def test_every_compression_and_encoding_gives_the_same_run(site):
    forms = {
        "gz": gzip.compress,
        "bz2": bz2.compress,
        "xz": lzma.compress,
        "zst": lambda data: zstandard.compress(data[:40]) + zstandard.compress(data[40:]),
        "utf16": lambda data: data.decode().encode("utf-16"),
        "utf16be": lambda data: data.decode().encode("utf-16-be"),
        "bom": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        "mac": lambda data: data.replace(b"\n", b"\r"),
        "latin1": lambda data: data.decode().encode("latin-1"),
    }
    for number, (name, convert) in enumerate(forms.items()):
        (site / "in" / name).write_bytes(convert(csv_text([Job(number, user="józef")]).encode()))
    build(site)
    assert query(site, "SELECT user_name, run_seconds, count(*) FROM job_runs GROUP BY ALL") == [
        ("józef", 3600, 9)
    ]


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress, lzma.compress, bz2.compress])
def test_a_cut_compressed_file_is_refused_until_it_is_whole(site, compress):
    data = compress(csv_text(map(Job, range(500))).encode())
    (site / "in" / "dump").write_bytes(data[:-20])
    write_jobs(site / "in" / "other.csv", Job(1000))
    (refusal,) = build(site).ingested.refused
    assert refusal.startswith("in/dump: the compressed data is damaged or cut short")
    assert job_ids(site) == [1000]
    (site / "in" / "dump").write_bytes(data)
    assert build(site).ingested.refused == []
    assert len(job_ids(site)) == 501


def test_limits_refuse_a_file_and_can_be_raised(tmp_path):
    site = csv_site(tmp_path, more="[limits]\nmax_line_bytes = 300\nmax_file_gb = 0.001")
    write_jobs(site / "in" / "long.csv", Job(1), Job(2, user="x" * 200))
    (site / "in" / "large.gz").write_bytes(gzip.compress(csv_text([Job(3)] * 20_000).encode()))
    large, long = sorted(build(site).ingested.refused)
    assert large.startswith("in/large.gz: it holds more than") and "max_file_gb" in large
    assert long.startswith("in/long.csv, line 3: the line is longer") and "max_line_bytes" in long
    assert build(csv_site(tmp_path)).ingested.refused == []
    assert job_ids(site) == [1, 2, 3]


def test_an_unsupported_file_in_a_folder_is_named_once_and_not_archived(site):
    (site / "in" / "notes.txt").write_text("the root password\n")
    assert build(site).ingested.newly_ignored == ["in/notes.txt"]
    (site / "in" / "notes.txt").write_text("the new root password\n")
    again = build(site).ingested
    assert (again.newly_ignored, again.refused) == ([], [])
    assert archived_text(site) == ""


def test_named_files_must_be_inputs(tmp_path):
    site = make_site(tmp_path, one_cluster("pbs", "notes.txt", "missing.log", "sacct.txt", "none/*.log"))
    (site / "notes.txt").write_text("hello\n")
    (site / "sacct.txt").write_text("JobID|Start|End|NCPUS|State\n1|1767225600|1767225700|1|COMPLETED\n")
    read = build(site).ingested
    missing, notes, sacct = sorted(read.refused)
    assert missing.startswith("missing.log: no such file or folder")
    assert notes.startswith("notes.txt, line 1: its format is unknown")
    assert "it is slurm output" in sacct
    (warning,) = read.warnings
    assert warning.startswith("none/*.log: no file matches this entry of cluster c")


def test_a_refusal_ends_with_one_remedy(tmp_path):
    site = make_site(tmp_path, one_cluster("pbs", "resource_group", "missing.log"))
    (site / "resource_group").write_text("lab 1 root 10\nann 2 lab 5\nbob 3 nowhere 5\n")
    with open_workspace(Site(site)) as workspace:
        assert sorted(workspace.ingest().refused) == [
            "missing.log: no such file or folder; correct `files` of cluster c in corehours.toml",
            "resource_group, line 3: the parent 'nowhere' of 'bob' is missing; correct the file or collect "
            "it again, or take it out of the cluster's files",
        ]


def test_a_refused_file_that_is_corrected_leaves_no_trace(site):
    (site / "in" / "a.csv").write_text(csv_text([Job(1)]).replace("num_cores", "cores_x"))
    (refusal,) = build(site).ingested.refused
    assert "in/a.csv, line 1" in refusal and "num_cores" in refusal
    write_jobs(site / "in" / "a.csv", Job(1))
    build(site)
    assert query(site, "SELECT path, status, kept FROM input_files") == [("in/a.csv", "read", 1)]


def test_a_corrected_zone_reads_the_archive_again(site):
    (site / "in" / "a.csv").write_text(HEADER + LOCAL_LINE)
    build(site)
    (site / "in" / "a.csv").unlink()
    start = "SELECT strftime(start_time, '%d %H:%M') FROM job_runs"
    build(csv_site(site, more='timezone = "Asia/Tokyo"'))
    assert one(site, start) == "09 15:00"
    config = '[clusters.c]\nscheduler = "csv"\nfiles = ["in", ENTRY]'
    build(make_site(site, config.replace("ENTRY", '{path = "in/**/[a-c].cs?", timezone = "Europe/Paris"}')))
    assert one(site, start) == "09 23:00"
    build(csv_site(site))
    assert one(site, start) == "10 00:00"


def test_the_archive_restores_everything(site):
    write_jobs(site / "in" / "a.csv", Job(1), Job(2, seconds=40 * DAY))
    build(site)
    before = contents(site)
    shutil.rmtree(site / "in")
    for path in (site / "warehouse").iterdir():
        if path.name != "archive":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert build(site).ingested.refused == []
    assert contents(site) == before
    shutil.rmtree(site / "warehouse" / "parts")
    assert "corehours run" in command("usage", "--site", site).err
    build(site)
    assert contents(site) == before


def test_a_moved_site_works(site, tmp_path):
    write_jobs(site / "in" / "a.csv", Job(1))
    build(site)
    moved = site.rename(tmp_path / "it's [moved] x=1")
    assert job_ids(moved) == [1]
    workspace = build(moved)
    assert workspace.ingested.files == 0 and not any(workspace.built.values())
    with duckdb.connect(moved / "warehouse" / "corehours.duckdb", read_only=True) as database:
        assert database.execute("SELECT sum(core_hours) FROM usage_daily").fetchall() == [(2,)]


def test_a_newer_store_is_refused_untouched(site):
    write_jobs(site / "in" / "a.csv", Job(1))
    build(site)
    (site / "warehouse" / "archive" / "format.json").write_text(json.dumps({"format_version": 3}))
    before = {path: path.stat().st_mtime_ns for path in (site / "warehouse").rglob("*")}
    for arguments in (["run"], ["usage"], ["status"], ["forget", "a.csv"]):
        outcome = command(*arguments, "--site", site)
        assert outcome.code == 1 and "format version 3" in outcome.err and "upgrade" in outcome.err
    assert {path: path.stat().st_mtime_ns for path in (site / "warehouse").rglob("*")} == before


def test_only_the_owner_can_read_the_archive_and_rejected_text(site):
    write_jobs(site / "in" / "a.csv", Job(1), "2,ann,x,many,4,1,,,\n")
    build(site)
    warehouse = site / "warehouse"
    private = [warehouse / "records", warehouse / "archive", *(warehouse / "archive").rglob("*")]
    private.append(next((warehouse / "parts" / "rejected_records").rglob("*.parquet")))
    assert [path for path in private if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)] == []


def test_forget_keeps_the_bytes_out_under_any_name(site):
    write_jobs(site / "in" / "good.csv", Job(1))
    wrong = write_jobs(site / "in" / "wrong.csv", Job(1, cores=9), Job(2, JANUARY + 40 * DAY))
    build(site)
    assert forget(Site(site), wrong) == ["in/wrong.csv"]
    (site / "in" / "wrong.csv.gz").write_bytes(gzip.compress(wrong.read_bytes()))
    build(site, full=True)
    assert query(site, "SELECT job_id, num_cores FROM job_runs") == [("1", 2)]
    assert query(site, "SELECT DISTINCT month FROM usage_hourly") == [("2026-01",)]
    recall(Site(site), wrong)
    build(site)
    assert job_ids(site) == [1, 2]


def test_forget_earlier_is_for_a_file_corrected_in_place(site):
    file = write_jobs(site / "in" / "a.csv", Job(1), Job(2))
    build(site)
    write_jobs(file, Job(3), Job(1))
    (warning,) = build(site).ingested.warnings
    assert job_ids(site) == [1, 2, 3] and "`corehours forget --earlier in/a.csv`" in warning
    assert "in/a.csv (2 versions)" in command("status", "--site", site).out
    forget(Site(site), file, earlier=True)
    assert build(site).ingested.warnings == [] and job_ids(site) == [1, 3]
    assert "in/a.csv (earlier versions)" in command("status", "--site", site).out


def test_purge_erases_every_copy(site):
    write_jobs(site / "in" / "good.csv", Job(1))
    write_jobs(site / "in" / "wrong.csv", Job(2, user="secret"), "3,secret,x,many,4,1,,,\n")
    build(site)
    outcome = command("forget", "wrong.csv", "--purge", "--site", site)
    assert outcome.code == 0 and "Erased in/wrong.csv" in outcome.err
    assert "secret" not in archived_text(site)
    for path in (site / "warehouse").rglob("*.parquet"):
        assert "secret" not in str(duckdb.execute("FROM read_parquet(?)", [str(path)]).fetchall())
    build(site, full=True)
    assert job_ids(site) == [1] and "secret" not in archived_text(site)
    assert command("forget", "other.csv", "--site", site).code == 2


def test_a_forgotten_file_that_grows_or_comes_back_is_pointed_out(site):
    log = write_jobs(site / "in" / "a.csv", Job(1))
    write_jobs(site / "in" / "b.csv", Job(5))
    build(site)
    forget(Site.locate(site), log)
    write_jobs(site / "in" / "again.csv", Job(1))
    write_jobs(log, Job(1), Job(2))
    grown, returned = build(site).ingested.warnings
    assert grown.startswith("in/a.csv: the file has grown, but was not read")
    assert returned.startswith("in/again.csv: the file was not read, because it has the content of in/a.csv")
    assert job_ids(site) == [5]


def test_forget_says_when_a_name_stood_for_several_files(site):
    for number in (1, 2):
        log = write_jobs(site / "in" / "log", Job(number))
        build(site)
    assert forget(Site.locate(site), log) == ["in/log (2 versions)"]


def test_a_cluster_that_changes_its_name_or_scheduler_loses_nothing_silently(tmp_path):
    site = make_site(tmp_path, one_cluster("pbs", "in"))
    (site / "in").mkdir()
    rotated = pbs.log(site / "in", pbs.line(60, "E", text=pbs.ended(0, 60)))
    build(site)
    rotated.unlink()
    make_site(site, one_cluster("slurm", "in"))
    with pytest.raises(ConfigError, match="its archive holds pbs output, such as in/log"):
        build(site)
    assert job_ids(site) == [7]
    make_site(site, one_cluster("pbs", "in").replace("clusters.c", "clusters.d"))
    assert any("cluster c is no longer in" in warning for warning in build(site).ingested.warnings)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("in", [1, 2, 3, 4]),
        ("in/**", [1, 2, 3, 4]),
        ("in/*.csv", [1]),
        ("in/**/*.csv", [1, 2, 3, 4]),
        ("in/[!x]0??", [2, 3]),
        ("in/old [copy]", [4]),
        ("in/2026/../a.csv", [1]),
    ],
)
def test_an_entry_finds_its_files_and_gives_them_its_zone(tmp_path, entry, expected):
    config = f'[clusters.c]\nscheduler = "csv"\nfiles = [{{path = "{entry}", timezone = "Asia/Tokyo"}}]'
    site = make_site(tmp_path / "site [a]*", config)
    for number, name in enumerate(["a.csv", "2026/b.csv", "2026/03/c.csv", "old [copy]/d.csv", ".e.csv"], 1):
        (site / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (site / "in" / name).write_text(HEADER + str(number) + LOCAL_LINE[1:])
    build(site)
    assert job_ids(site) == expected
    assert query(site, "SELECT DISTINCT strftime(start_time, '%d %H:%M') FROM job_runs") == [("09 15:00",)]
