"""Small files are converted together, and each must come out as it does by itself."""

import pytest

from corehours.engine.validation.quarantine import quarantine
from corehours.readers.csv.reader import JobCsvReader
from corehours.readers.driver import file_source, joined, read_batches
from tests.support.job_csv import HEADER, ROW, csv_of, saved


def dated(day):
    return {
        f"{name}_time": f"{day} {hour}:00" for name, hour in (("submit", 9), ("start", 10), ("finish", 11))
    }


FILES = {
    "plain": csv_of({}, {}),
    "ends later": csv_of({"finish_time": "2026-03-14T12:00:00"}),
    "repeats itself": csv_of({}, {"job_id": 1, "finish_time": "2026-03-14T12:00:00"}),
    "bad rows": csv_of({"num_cores": "many"}, {}, {"num_hosts": 3}, {"num_hosts": 3}) + "1,2\n",
    "only a bad row": csv_of({"max_mem_gb": ""}),
    "no line end": csv_of({}, {}).rstrip(),
    "cut short": csv_of({}, {})[:-30],
    "from Windows": csv_of({"max_mem_gb": "1.234"}).replace("\n", "\r\n").encode("utf-16"),
    "states": csv_of({"state": "odd", "peak_mem_gb": 1}, {"state": "timeout", "peak_mem_gb": 9e6}),
    "no states": csv_of({"state": "", "peak_mem_gb": 1}),
    "in Berlin": csv_of({}),
    "day first": csv_of(dated("03/04/2026"), dated("13/04/2026"), delimiter=";"),
    "month first": csv_of(dated("03/04/2026"), dated("04/13/2026"), delimiter=";"),
    "either": csv_of(dated("03/04/2026"), delimiter=";"),
    "decimal commas": csv_of({"max_mem_gb": "1.234"}, {"max_mem_gb": "2,5"}),
    "two headers": f"{HEADER},queue\n{ROW},long\n{csv_of({}, {})}",
    "no header": ROW,
}
ALONE = {"day first", "month first", "either", "decimal commas", "two headers", "no header"}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    settings = file_source(folder).settings
    return [
        file_source(saved(folder, text, name), "Europe/Berlin" if name == "in Berlin" else "UTC", settings)
        for name, text in FILES.items()
    ]


def test_each_file_comes_out_as_by_itself(sources):
    together = JobCsvReader.read_together(sources)
    assert {name for place, name in enumerate(FILES) if place not in together} == ALONE
    for place, batches in together.items():
        assert batches == list(read_batches(JobCsvReader, sources[place])), list(FILES)[place]


def test_faults_keep_their_file_and_line(sources):
    names, together = list(FILES), JobCsvReader.read_together(sources)
    read = {names[place]: joined(batch for batch, _ in own) for place, own in together.items()}
    quarantine([(JobCsvReader, batch) for batch in read.values()])
    rejected = {name: sorted(row.line for row in own.rejected) for name, own in read.items() if own.rejected}
    assert rejected == {"bad rows": [2, 6], "only a bad row": [2]}
    warned = {name: sorted(own.warnings.values()) for name, own in read.items() if own.warnings}
    assert warned == {
        "repeats itself": [(1, 3)],
        "bad rows": [(2, 4)],
        "cut short": [(1, 3)],
        "states": [(1, 2), (1, 3)],
    }
    assert read["states"].tables["job_records"]["peak_mem_gb"].to_pylist() == [1, None]
    assert read["ends later"].latest_time - read["plain"].latest_time == 1800
