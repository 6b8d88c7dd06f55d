from corehours.core.site import Site
from corehours.engine import remembered
from corehours.engine.remembered import remembering, results_file, rows_of_each_month
from corehours.store.catalogue import load_published
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.privacy import erase
from tests.support.sites import build, csv_site

CORES = (
    "SELECT month, user_name, sum(num_cores) FROM job_runs WHERE num_cores >= $least GROUP BY ALL ORDER BY 2"
)
FIRST = [["2026-01", "ann", 2], ["2026-02", "zebedee", 4]]


def test_only_changed_months_are_read_again_and_an_erasure_leaves_no_name(tmp_path, monkeypatch):
    write_jobs(tmp_path / "in" / "a.csv", Job(1), Job(2, JANUARY + 40 * DAY, cores=4, user="zebedee"))
    build(csv_site(tmp_path))
    site, read, attach = Site.locate(tmp_path), [], remembered.attach_parts

    def noting(connection, name, parts):
        read.extend(part.month for part in parts)
        attach(connection, name, parts)

    def asked(least=1, full=False):
        read.clear()
        with remembering(site, full):
            return rows_of_each_month(CORES, load_published(site), "job_runs", least=least), list(read)

    monkeypatch.setattr(remembered, "attach_parts", noting)
    assert asked() == (FIRST, ["2026-01", "2026-02"])
    assert asked() == (FIRST, [])
    assert asked(full=True) == (FIRST, ["2026-01", "2026-02"])

    write_jobs(tmp_path / "in" / "b.csv", Job(3, cores=8))
    build(tmp_path)
    assert asked() == ([["2026-01", "ann", 10], FIRST[1]], ["2026-01"])
    assert asked(least=5) == ([["2026-01", "ann", 8]], ["2026-01", "2026-02"])

    results_file(site).write_text('{"queries": {"cut')
    build(tmp_path)
    assert asked() == ([["2026-01", "ann", 10], FIRST[1]], ["2026-01", "2026-02"])
    assert "zebedee" in results_file(site).read_text()
    erase(tmp_path)
    asked()
    assert "zebedee" not in results_file(site).read_text()
