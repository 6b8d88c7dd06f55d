from collections import Counter
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from corehours.core.site import Site
from corehours.engine.registry import step_of
from corehours.engine.workspace import open_workspace
from corehours.store.parquet import read_parts
from tests.support.sites import csv_site

ZONE = "America/New_York"
HEADER = "job_id,task_id,user_name,num_cores,max_mem_gb,num_hosts,num_gpus,licenses,"
HEADER += "submit_time,start_time,finish_time\n"
COLUMN = '[columns]\nfailing = "CAST(user_name AS INT)"\n'
MONTHS = [f"{year}-{month:02}" for year in (2023, 2024, 2025) for month in range(1, 13)]


def line(job, start, task="", gpus="", licenses="", submit=None):
    submit, finish = submit or start, start and f"{start[:7]}-28T12:00:00"
    return f"{job},{task},ann,2,4,1,{gpus},{licenses},{submit},{start},{finish}\n"


def months_of_runs(folder, step):
    with open_workspace(Site.locate(folder)) as workspace:
        workspace.ingest()
        workspace.build(step)
        outputs = workspace.state.staged.outputs["job_runs"]
    return {key.month: output.parts for key, output in outputs.items()}


def test_months_that_are_merged_together_get_the_files_that_they_would_alone(tmp_path):
    first = [line(100 + n, f"{month}-01T00:00:00") for n, month in enumerate(MONTHS)]
    first += [line(200, f"{month}-15T08:00:00", task=n) for n, month in enumerate(MONTHS)]
    first += [line(1, "2023-02-10T00:00:00", gpus=2, licenses="vcs=1"), line(2, "2023-06-10T00:00:00.000001")]
    # One job is told of twice, and another waited across the end of the months that go together.
    first += [line(3, "2023-11-10T00:00:00"), line(4, "", submit="2024-04-20T00:00:00")]
    second = [line(3, "2023-11-10T00:00:00"), line(4, "2024-05-02T00:00:00", submit="2024-04-20T00:00:00")]
    second += [line(5, "", submit="2025-03-31T23:59:59")]
    step, together = step_of("job_runs"), []

    def noting(tasks):
        outputs = step.build_together(tasks)
        together.extend(key.month for key in outputs)
        return outputs

    built = []
    for name, way in (("together", noting), ("alone", None)):
        site = csv_site(tmp_path / name, ZONE, COLUMN)
        (site / "in" / "first.csv").write_text(HEADER + "".join(first))
        (site / "in" / "second.csv").write_text(HEADER + "".join(second))
        built.append(months_of_runs(site, replace(step, build_together=way)))

    assert set(MONTHS) - set(together) == {"2023-11", "2024-04", "2024-05"}
    files = [{month: [(p.table, p.path.name) for p in own] for month, own in one.items()} for one in built]
    assert files[0] == files[1]
    parts = [part for own in built[0].values() for part in own if part.table == "job_runs"]
    runs = read_parts("job_runs", parts).to_pylist()
    expected = Counter(MONTHS * 2 + ["2023-02", "2023-06", "2023-11", "2024-05", "2025-03"])
    assert Counter(run["month"] for run in runs) == expected
    starts = {run["job_id"]: run["start_time"] for run in runs}
    assert starts["101"] == datetime(2023, 2, 1, tzinfo=ZoneInfo(ZONE))
