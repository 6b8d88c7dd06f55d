"""Energy and carbon, against the Green Algorithms formula and sums worked out by hand."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corehours.accounting.energy.checks import intensity_warnings, unknown_watts_warnings
from corehours.accounting.energy.formula import draw_of
from corehours.accounting.energy.intensity import IntensityFile
from corehours.accounting.energy.sharing import node_shares
from corehours.core.errors import ConfigError
from corehours.core.settings.energy import Energy
from corehours.core.site import Site
from corehours.outputs.export.pseudonyms import shareable_fields
from corehours.schemas import contract
from corehours.schemas.arrow import conform
from corehours.store.catalogue import load_published
from tests.support.job_csv import csv_of, saved
from tests.support.jobs import iso
from tests.support.resource_site import MIDNIGHT, job
from tests.support.sites import build, command, contents, make_site, one_cluster, query

MAPS = (
    "Datetime (UTC),Country,Zone id,Carbon intensity gCO₂eq/kWh (direct),"
    "Carbon intensity gCO₂eq/kWh (Life cycle),Renewable energy percentage (RE%),Data estimated\n"
)
UK = "\ufeffDatetime (UTC), Actual Carbon Intensity (gCO2/kWh), Forecast Carbon Intensity (gCO2/kWh), Index\n"
ENERGY = "SELECT energy_kwh, energy_is_estimate, energy_source FROM job_energy ORDER BY job_id"


def site_with(folder, more, *jobs):
    saved(make_site(folder, one_cluster("csv", "jobs.csv", more=more)), csv_of(*jobs))
    build(folder)
    return folder


def grid(folder, grams_by_hour):
    rows = (f"{iso(MIDNIGHT + hour * 3600)},X,X,1,{grams},5,false\n" for hour, grams in grams_by_hour.items())
    return saved(folder, MAPS + "".join(rows), "grid.csv")


def warnings(site):
    return [
        w
        for check in (intensity_warnings, unknown_watts_warnings)
        for w in check(site.settings, load_published(site))
    ]


def green_algorithms(hours, cpu_hours, gb, gpus=0, core=10, gpu=250):
    return (cpu_hours * core + gpus * hours * gpu + gb * hours * 0.3725) / 1000


def test_the_estimate_is_that_of_green_algorithms(tmp_path):
    more = "[energy]\npue = 1.5\nintensity = 200\ncore_watts = {fat = 6}\ngpu_watts = {A100 = 400, h200 = 1}"
    site_with(
        tmp_path,
        more,
        job(0, 2, num_cores=8, max_mem_gb=64, cpu_seconds=4 * 3600),
        job(0, 2, num_cores=8, max_mem_gb=64, cpu_seconds=0, queue="fat"),
        job(0, 3, num_cores=1, max_mem_gb=4, num_gpus=2, gpu_model="a100"),
        job(0, 3, num_cores=1, max_mem_gb=4, num_gpus=1, gpu_model="a100_3g.20gb"),
        job(0, 3, num_cores=1, max_mem_gb=4, num_gpus=1, gpu_model="v100"),
        job(0, 3, num_gpus=1, gpu_model="3g.20gb"),
        job(0, 1) | {"start_time": ""},
    )
    kwh = [
        green_algorithms(2, 4, 64),
        green_algorithms(2, 16, 64, core=6),
        green_algorithms(3, 3, 4, 2, gpu=400),
    ]
    kwh += [green_algorithms(3, 3, 4, 3 / 7, gpu=400), green_algorithms(3, 3, 4, 1)]
    assert query(tmp_path, ENERGY) == [*((pytest.approx(1.5 * k), True, "formula") for k in kwh), (None,) * 3]
    assert query(tmp_path, "SELECT energy_kwh, co2e_kg FROM energy_daily") == [
        pytest.approx((1.5 * sum(kwh), 0.3 * sum(kwh)))
    ]
    assert ["h200" in warning for warning in warnings(Site(tmp_path))] == [True]


def test_a_meter_counts_in_full_only_for_a_run_that_was_alone(tmp_path):
    def on(nodes, first, last, cores=4, meter="nodes"):
        sizes = {"num_cores": cores, "max_mem_gb": 0, "node_list": nodes}
        return job(first, last, **sizes, energy_kwh=2, energy_meter=meter)

    alone, after = on("n1", -3, -2), on("N1.example.org", -2, -1)
    # These two share n2 across the turn of a month.
    small, large = on("n2", -1, 1), on("n2", 0, 2, cores=12)
    others = [on("", 0, 1), on("", 9, 10), on("n2", 5, 6, meter="job"), on("n2", 5, 6, meter="gpus")]
    site_with(tmp_path, "[energy]\npue = 1.25", alone, after, small, large, *others)
    assert query(tmp_path, ENERGY) == [
        *[(2.5, False, "meter")] * 2,
        (pytest.approx(2.5 * 4 / (4 + 12 / 2)), True, "shared_meter"),
        (pytest.approx(2.5 * 12 / (12 + 4 / 2)), True, "shared_meter"),
        (pytest.approx(1.25 * 0.04), True, "formula"),
        *[(2.5, False, "meter")] * 2,
        (pytest.approx(1.25 * 2.04), True, "partial_meter"),
    ]
    assert query(tmp_path, "SELECT count(co2e_kg) FROM job_energy") == [(0,)]
    assert "2.5 kWh (measured)" in command("job", "1", "--site", tmp_path).out


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.integers(0, 9), st.integers(1, 5), st.integers(0, 9)), min_size=1
    )
)
def test_the_shares_of_a_node_never_exceed_it(jobs):
    nodes, starts, lengths, watts = map(np.array, zip(*jobs, strict=True))
    times = {"start_time": MIDNIGHT + starts, "counted_until": MIDNIGHT + starts + lengths}
    shares = node_shares(conform("job_runs", times | {"node_list": pa.array(nodes)}), watts.astype(float))
    running = [(nodes == node) & (starts <= t) & (t < starts + lengths) for node in "ab" for t in range(15)]
    # Whatever a node draws for being on, and for each watt that is held, is given out at most once.
    for drawn in ([own.any() for own in running], [np.maximum(watts, 0.001)[own].sum() for own in running]):
        readings = np.array(drawn, float) @ np.array(running)
        assert readings @ shares <= sum(drawn) + 1e-9
    assert readings @ shares == pytest.approx(sum(drawn))
    assert list(shares < 1) == [any(own[n] and own.sum() > 1 for own in running) for n in range(len(jobs))]


@pytest.mark.parametrize(("covers", "share"), [("nodes", 290 / 330), ("processors", 0.5), ("gpus", 1)])
def test_a_share_goes_by_what_the_meter_sees(covers, share):
    times = {"start_time": [MIDNIGHT] * 2, "counted_until": [MIDNIGHT + 60] * 2}
    runs = conform("job_runs", times | {"run_id": ["a", "b"], "num_cores": [4, 4], "node_list": ["n", "n"]})
    held = pa.table({"run_id": ["a"], "resource": ["gpu"], "name": ["a100"], "amount": [1.0]})
    shares = node_shares(runs, draw_of(runs, held, Energy(meter_covers=covers)).most)
    assert list(shares) == pytest.approx([share, 1 - share], abs=1e-4)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("offsets", [[""] * 4, ["+02:00", "+02:00", "+01:00", "+01:00"]])
def test_the_hour_that_repeats_has_both_its_intensities(tmp_path, order, offsets):
    rows = [f"2025-10-26 0{hour}:00{offsets[n]},{n}\n" for n, hour in enumerate((1, 2, 2, 3))]
    path = saved(tmp_path, "time,intensity\n" + "".join(rows[::order]), "grid.csv")
    periods, problems = IntensityFile(path, "direct", "Europe/Berlin").read()
    assert (periods["grams_per_kwh"].to_pylist(), problems) == ([0, 1, 2, 3], [])
    assert set(np.diff(periods["start_time"])) == {3600}


def test_carbon_is_weighed_by_the_hour_and_a_gap_is_named(tmp_path):
    grid(tmp_path, {-2: 100, -1: 200, 0: 400, 1: "", 3: 50})
    jobs = [job(first, last, energy_kwh=6) for first, last in ((-1.5, 0.5), (0.5, 1.5), (3, 4), (3.5, 4.5))]
    site_with(tmp_path, '[energy]\nintensity = "grid.csv"', *jobs)
    first = 1.5 * 0.1 + 3 * 0.2 + 1.5 * 0.4
    carbon = query(tmp_path, "SELECT co2e_kg FROM job_energy ORDER BY job_id")
    assert [kg for (kg,) in carbon] == [pytest.approx(first), None, pytest.approx(0.3), None]
    days = query(tmp_path, "SELECT energy_kwh, co2e_kg, kwh_without_carbon FROM energy_daily ORDER BY date")
    assert days == [pytest.approx((4.5, 0.75, 0)), pytest.approx((19.5, 0.9, 12))]
    (warning,) = warnings(Site(tmp_path))
    assert "2026-04-01T01:00 to 2026-04-01T02:00, 2026-04-01T04:00 to 2026-04-01T05:00" in warning

    march = [part for part in load_published(Site(tmp_path)).parts("energy_daily") if part.month == "2026-03"]
    grid(tmp_path, {-2: 100, -1: 200, 0: 400, 1: 0, 2: 1, 3: 50, 4: 50})
    build(tmp_path)
    assert not warnings(Site(tmp_path)) and march[0] in load_published(Site(tmp_path)).parts("energy_daily")
    nightly = contents(tmp_path)
    build(tmp_path, full=True)
    assert contents(tmp_path) == nightly


@pytest.mark.parametrize(
    ("text", "kind", "expected", "problem"),
    [
        (MAPS + "2024-01-01 00:00:00,S,SE,2.5,30,9,false\n", "life_cycle", [(0, 60, 30)], None),
        (MAPS + "2024-01-01 00:00:00,S,SE,2.5,30,9,false\n", "direct", [(0, 60, 2.5)], None),
        (MAPS + "2024-01-01 00:00:00,S,SE,#DIV/0!,30,9,false\n", "life_cycle", [(0, 60, 30)], None),
        (
            "Datetime (UTC),Carbon Intensity gCO?eq/kWh (LCA)\n2024-01-01 00:00,30\n",
            "life_cycle",
            [(0, 60, 30)],
            None,
        ),
        (
            UK + "2024-01-01T01:00Z,90,1,low\n2024-01-01T00:30Z,,1,low\n2024-01-01T00:00Z,80,1,low\n",
            *("life_cycle", [(0, 30, 80), (60, 90, 90)], None),
        ),
        ("time;intensity\n01.01.2024 00:00;12,5\n01.01.2024 01:00;x\n", "direct", [(0, 60, 12.5)], "line 3"),
        ("time,intensity\n2024-01-01T00:00,1\n2024-01-01T00:00,2\n", "direct", [], "twice"),
        ("time,intensity\n2024-01-01,1\n2024-01-02,2\n", "direct", [], "hourly"),
        ("time,intensity (lbs/MWh)\n2024-01-01T00:00,1\n", "direct", [], "grams"),
        ("time,forecast\n2024-01-01T00:00,1\n", "direct", [], "no header"),
    ],
)
def test_intensity_files_as_they_are_downloaded(tmp_path, text, kind, expected, problem):
    periods, problems = IntensityFile(saved(tmp_path, text, "grid.csv"), kind, "UTC").read()
    rows = [list(row.values()) for row in periods.to_pylist()]
    assert [((a - 1704067200) / 60, (b - 1704067200) / 60, grams) for a, b, grams in rows] == expected
    assert [problem in str(found) and "grid.csv" in str(found) for found in problems] == [True] * bool(
        problem
    )


def test_pseudonymised_tables_still_say_what_is_estimated():
    for table, name in (("job_energy", "energy_source"), ("job_efficiency", "memory_source")):
        assert name in [field.name for field in shareable_fields(contract(table))]


def test_a_cluster_may_differ_and_wrong_settings_are_named(tmp_path):
    more = "[clusters.c.energy]\npue = 1.1\n[energy]\npue = 2\nintensity = 50"
    own = Site(make_site(tmp_path, one_cluster("csv", "in", more=more))).settings.energy_of("c")
    assert (own.pue, own.intensity) == (1.1, 50)
    for wrong in (
        "pue = 0.5",
        "intensity = -1",
        "intensity = true",
        "gpu_watts = -3",
        "intensity = 's3://a/b'",
    ):
        with pytest.raises(ConfigError, match=f"line 6.*{wrong.split()[0]}"):
            _ = Site(make_site(tmp_path, one_cluster("csv", "in", more=f"[energy]\n{wrong}"))).settings


def test_status_names_a_missing_file_of_intensity(tmp_path):
    file = grid(tmp_path, {0: 100, 1: 100})
    site_with(tmp_path, '[energy]\nintensity = "grid.csv"', job(0, 1))
    file.unlink()
    status = command("status", "--site", tmp_path, "--format", "json")
    assert status.code == 1
    assert [line["subject"] for line in json.loads(status.out) if line["status"] == "problem"] == ["grid.csv"]
