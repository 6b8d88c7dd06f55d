"""bhosts and lshosts, in synthetic listings with the layouts of IBM's manuals."""

import pytest

from corehours.core.amounts import Amount, read_amounts
from tests.readers.lsf.test_lsb_acct import record
from tests.support.pbs import T, pick
from tests.support.reading import read
from tests.support.sites import build, make_site, one_cluster, query

BHOSTS = """\
HOST_NAME          STATUS          JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV
a                  ok              -        16      4      4      0      0      0
b                  closed_Full     -        16     16     16      0      0      0
c                  closed_Adm      -         8      2      2      0      0      0
d                  unavail         -         -      0      0      0      0      0
lost_and_found     closed_Adm      -         -      1      1      0      0      0
"""
LSHOSTS = """\
HOST_NAME                       type       model  cpuf ncpus maxmem maxswp server RESOURCES
a                             X86_64    Intel_E5  12.5     8  62.5G     4G    Yes (mg docker)
b                             X86_64    Intel_E5  12.5     8  2048M      -    Dyn ()
d                            UNKNOWN   UNKNOWN_A   1.0     -      -      -    Yes ()
desk                          X86_64    Intel_E5  12.5     -      -      -     No ()
"""
GPUS = """\
HOST_NAME          gpu_id       gpu_model   gpu_driver   gpu_factor      numa_id
a                       0        TeslaK80       418.67          3.7            0
                        1        TeslaK80       418.67          3.7            0
                        2         TeslaT4       418.67          7.5            1
b                       0         TeslaT4       418.67          7.5            0
                        1         TeslaT4       418.67          7.5            0
"""
SHARED = """\
RESOURCE                 TOTAL       RESERVED       LOCATION
vcs                      7.0         3.0            a b
                                                    c
vcs                      2.0         0.0            d
scratch_gb               500.0       20.0           ALL
verdi                    -           0.0            ALL
"""


@pytest.fixture
def reading(tmp_path):
    def read_text(text):
        (path := tmp_path / "listing.txt").write_text(text)
        return read(path)

    return read_text


def amounts(found):
    rows = found.table("resource_records").to_pylist()
    return {row["node"]: set(read_amounts(row["amounts"])) for row in rows}


def test_all_listings_in_one_file(reading):
    outputs = {"bhosts -w -X": BHOSTS, "lshosts -w": LSHOSTS, "lshosts -gpu -w": GPUS, "bhosts -s": SHARED}
    found = reading("".join(f"### 1797332725 {command}\n{text}" for command, text in outputs.items()))
    assert (found.batch.records, found.batch.kept, found.batch.rejected, found.batch.warnings) == (
        19,
        16,
        [],
        {},
    )
    assert pick(found.table("node_records").to_pylist(), "node", "cores", "state", "is_partial") == [
        ("a", 16, "up", False),
        ("b", 16, "up", False),
        ("c", 8, "drained", False),
        ("d", None, "down", False),
    ]
    assert pick(
        found.table("resource_records").to_pylist()[:3], "node", "cores", "memory_gb", "is_partial"
    ) == [
        ("a", 8, 62.5, False),
        ("b", 8, 2, False),
        ("d", None, None, True),
    ]


def test_gpus_by_model(reading):
    first = {Amount("gpu", 2, "gpu", "TeslaK80"), Amount("gpu", 1, "gpu", "TeslaT4")}
    assert amounts(reading(GPUS)) == {"a": first, "b": {Amount("gpu", 2, "gpu", "TeslaT4")}}
    assert amounts(reading(GPUS[:-30])) == {"a": first}


def test_a_pool_is_at_least_what_is_free_and_what_is_reserved(reading):
    found = reading(SHARED)
    assert amounts(found) == {None: {Amount("vcs", 12, "probable_license"), Amount("scratch_gb", 520)}}
    assert found.table("resource_records")["is_lower_bound"].to_pylist() == [True]


def test_hosts_whose_names_are_cut_short_stay_apart(reading):
    header = "HOST_NAME      type    model  cpuf ncpus maxmem maxswp server RESOURCES\n"
    found = reading(header + "compute-gpu  X86_64 Intel_E5  12.5     4  15.4G      -    Yes ()\n" * 2)
    assert list(amounts(found)) == ["compute-gpu", "compute-gpu+2"]
    assert ["with -w" in message for message in found.batch.warnings] == [True]


def test_a_closed_host_with_no_reason_is_judged_by_its_jobs(reading):
    found = reading("HOST_NAME STATUS JL/U MAX NJOBS\na closed - 4 4\nb closed - 4 0\n")
    assert found.table("node_records")["state"].to_pylist() == ["up", "drained"]
    assert len(found.batch.warnings) == 1


@pytest.mark.parametrize("line", ["e ok - 4", "e ok - x 0 0 0 0 0", "e asleep - 4 0 0 0 0 0"])
def test_a_bad_line_does_not_show_that_its_host_is_gone(reading, line):
    found = reading(f"{BHOSTS}{line}\n")
    assert [rejection.line for rejection in found.batch.rejected] == [7]
    assert found.table("node_records")["is_partial"].to_pylist() == [True] * 4


def test_listings_and_jobs_meet_in_the_tables(tmp_path):
    (folder := tmp_path / "in").mkdir()
    outputs = {"bhosts -w -X": BHOSTS, "lshosts -w": LSHOSTS, "lshosts -gpu -w": GPUS, "bhosts -s": SHARED}
    (folder / "hosts").write_text("".join(f"### {T} {command}\n{text}" for command, text in outputs.items()))
    request = "rusage[ngpus_physical=2,vcs=1/task:duration=1,scratch_gb=5]"
    (folder / "lsb.acct").write_text(record(finish=3610, hosts=("4*b",), request=request))
    build(site := make_site(tmp_path / "site", one_cluster("lsf", folder)))
    held = query(site, "SELECT resource, name, amount, held_seconds FROM job_resources ORDER BY ALL")
    assert held == [("gpu", "teslat4", 2, 3600), ("license", "vcs", 4, 60)]
    assert query(site, "SELECT license, license_hours FROM license_use") == [("vcs", 4 * 60 / 3600)]
    sizes = query(
        site, "SELECT resource, name, max(capacity_hours) FROM resource_hourly GROUP BY ALL ORDER BY ALL"
    )
    assert sizes == [
        ("cpu", None, 16 + 16 + 8),
        ("gpu", "teslak80", 2),
        ("gpu", "teslat4", 3),
        ("license", "vcs", 12),
        ("memory", None, 62.5 + 2),
    ]


def test_lshosts_alone_gives_capacity(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / f"lshosts_{T}.txt").write_text(LSHOSTS)
    (folder / "lsb.acct").write_text(record(finish=3610))
    build(site := make_site(tmp_path / "site", one_cluster("lsf", folder)))
    assert query(site, "SELECT max(capacity_core_hours) FROM utilization_hourly") == [(8 + 8,)]


@pytest.mark.parametrize("days", [1, 40])
def test_a_host_that_a_later_lshosts_lacks_has_left(tmp_path, days):
    later = T + days * 86400
    (tmp_path / f"lshosts_{T}.txt").write_text(LSHOSTS)
    (tmp_path / f"lshosts_{later}.txt").write_text("".join(LSHOSTS.splitlines(True)[:2]))
    (tmp_path / "lsb.acct").write_text(record(finish=days * 86400 + 7200))
    build(site := make_site(tmp_path / "site", one_cluster("lsf", tmp_path / "ls*")))
    first, *_, last = query(site, "SELECT capacity_core_hours FROM utilization_hourly ORDER BY hour")
    assert (first, last) == ((16,), (8,))
