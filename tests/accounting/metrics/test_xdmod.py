"""XDMoD's published answers, and its three files."""

import csv

import pytest

import corehours
from tests.support.files import shared
from tests.support.jobs import Job, write_jobs
from tests.support.sites import build, command, csv_site, make_site, one_cluster


def test_every_published_value(tmp_path):
    more = 'cores = 4000\naccount_field = "group"'
    config = one_cluster("slurm", shared("public/xdmod/phillips.log.gz"), more=more)
    build(make_site(tmp_path, config.replace("clusters.c", "clusters.phillips")))
    with shared("public/xdmod/phillips-statistics.csv").open() as file:
        published = [row for row in csv.DictReader(file) if row["statistic"] != "submitted_job_count"]
    names, period = (
        sorted({row["statistic"] for row in published}),
        {"first": "2016-12-22", "last": "2017-01-01"},
    )
    ours = {}
    for by in {row["group_by"] for row in published}:
        for row in corehours.metrics(names, by.split("/"), site=tmp_path, **period).to_pylist():
            group = "/".join(map(str, list(row.values())[: -len(names)]))
            ours |= {(name, by, group): row[name] for name in names}
    assert len(published) == 650
    for row in published:
        found = ours[row["statistic"], row["group_by"], row["group"]]
        assert found == pytest.approx(float(row["value"]), abs=0.0001), row
    # The notes on the log count 4,285 jobs, where XDMoD has 2,988.
    assert corehours.metrics("submitted_job_count", site=tmp_path, **period)[0].to_pylist() == [4285]


def test_its_three_files_load_as_they_are(tmp_path):
    write_jobs(csv_site(tmp_path) / "in" / "jobs.csv", Job(1), Job(2, user="bo", cores=3), Job(3, user="cy"))
    files = 'names = "names.csv"\norganisation = {hierarchy = "hierarchy.csv", groups = "groups.csv"}\n'
    config = tmp_path / "corehours.toml"
    config.write_text(files + config.read_text())
    (tmp_path / "hierarchy.csv").write_text(
        '"sci","Science",""\n"chem","Chemistry, Applied","sci"\n"org","Other","chem"\nx,Other,sci\n'
    )
    (tmp_path / "groups.csv").write_text('"ann-lab","org"\n"bo-lab","x"\ncy-lab,nowhere\n')
    (tmp_path / "names.csv").write_text('ann,Ann,"O\'Hara",UB\nann-lab,,"Lab One"\n')
    outcome = command("run", "--site", tmp_path)
    assert "groups.csv, line 3: 'nowhere' is not the key of any unit" in outcome.err

    def usage(by):
        rows = command(
            "usage", "--by", by, "--metrics", "core_hours", "--format", "json", "--site", tmp_path
        ).json
        return [tuple(row.values()) for row in rows]

    assert usage("nsfdirectorate") == [("Science", 5), ("(unmapped)", 2)]
    assert usage("department") == [("Other (x)", 3), ("(unmapped)", 2), ("Other (org)", 2)]
    assert ("ann", 2, "Ann O'Hara", None) in usage("person") and ("ann-lab", 2, "Lab One", None) in usage(
        "pi"
    )
    assert "Lab One (ann-lab)" in (tmp_path / "report" / "index.html").read_text()
    (tmp_path / "names.csv").write_text("User;Name;E-mail\nbo;Bo Berg;bo@example.org\n")
    build(tmp_path)
    assert usage("user")[0] == ("bo", 3, "Bo Berg", "bo@example.org")
    assert "Bo Berg, bo@example.org" in command("job", "2", "--site", tmp_path).out
