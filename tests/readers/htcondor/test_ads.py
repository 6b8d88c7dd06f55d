"""The syntax of ads, damage to their files, and what the real pool did not show."""

import json

import pytest

from corehours.core.amounts import Amount, read_amounts
from tests.support.htcondor import HISTORY, NOON, STATUS, ad, history_ads, reading, runs_of, saved
from tests.support.reading import read_in_chunks, read_on_two_nights


def records(tmp_path, *ads):
    return reading(saved(tmp_path, "".join(ads))).table().to_pylist()


def test_strings_case_and_undefined(tmp_path):
    names = [r'"say \"a\" = *** \n"', '"C:\\"', '"a" + "b"', "UNDEFINED"]
    ads = [
        ad(JobBatchName=name, Cmd='"/bin/sim"').replace("CpusProvisioned = ", "CPUSprovisioned=")
        for name in names
    ]
    rows = records(tmp_path, *ads)
    assert [row["job_name"] for row in rows] == [r'say "a" = *** \n', "C:\\", "sim", "sim"]
    assert {row["num_cores"] for row in rows} == {2}


@pytest.mark.parametrize("as_array", [True, False])
def test_json_expressions_nulls_and_bad_ads(tmp_path, as_array):
    job = {"clusterid": 1, "ProcId": 0, "Owner": "ann", "QDate": NOON, "JobStatus": 1, "AcctGroup": None}
    job |= {"RequestCpus": 3, "RequestMemory": "/Expr(2 * ImageSize)/", "JobBatchName": 'a"\\'}
    texts = [json.dumps(job), "7", json.dumps(job | {"QDate": "soon"})]
    found = reading(
        saved(tmp_path, "[{}]".format(",\n".join(texts)) if as_array else "\n".join(texts) + "\n")
    )
    (row,) = found.table().to_pylist()
    assert (row["num_cores"], row["max_mem_gb"], row["job_name"], row["account"]) == (3, None, 'a"\\', None)
    assert [bad[:2] for bad in found.batch.rejected] == [
        (2, "it is not a JSON object"),
        (3, "the ad has no valid QDate"),
    ]


def test_the_account_is_the_group_that_the_negotiator_charges(tmp_path):
    cases = [
        ({"AccountingGroup": '"group_a.b.ann"'}, "group_a.b"),
        ({"AccountingGroup": '"group_a.jo.lee"', "Owner": '"jo.lee"'}, "group_a"),
        ({"AccountingGroup": '"group_a.portal"'}, "group_a"),
        ({"AccountingGroup": '"group_set.ann"', "AcctGroup": '"wished"'}, "group_set"),
        ({"AccountingGroup": '"eve"', "AcctGroupUser": '"eve"'}, None),
        ({"AccountingGroup": '"group_a"'}, "group_a"),
    ]
    rows = records(tmp_path, *(ad(**attributes) for attributes, _ in cases))
    assert [row["account"] for row in rows] == [account for _, account in cases]


def test_sizes_measurements_and_endings(tmp_path):
    unsized = {"CpusProvisioned": None, "MachineAttrCpus0": None}
    removed = {"JobStatus": 3, "LastJobStatus": 5}
    cases = [
        (unsized | {"RequestCpus": 8}, {"num_cores": 8, "usage_is_estimate": True}),
        (unsized | {"RequestCpus": "max({1, 2})"}, {"num_cores": None}),
        ({"AssignedGPUs": '"GPU-1,GPU-2"', "GPUsAverageUsage": 1.5}, {"num_gpus": 2, "gpu_efficiency": 0.75}),
        (
            {"RemoteUserCpu": 90.0, "RemoteSysCpu": 2.0, "MemoryUsage": 512},
            {"cpu_seconds": 92, "peak_mem_gb": 0.5},
        ),
        ({"JobUniverse": 9, "RequestGPUs": 1}, {"num_cores": 0, "num_gpus": 0}),
        ({"RoutedToJobId": '"2.0"'}, {"num_cores": 0}),
        (removed | {"HoldReasonCode": 34}, {"state": "out_of_memory"}),
        (
            removed | {"LastHoldReasonCode": 46, "AllowedJobDuration": 99},
            {"state": "timeout", "time_limit_seconds": 99},
        ),
        ({"JobStatus": 3, "LastJobStatus": 2, "LastHoldReasonCode": 34}, {"state": "cancelled"}),
        (
            {"JobStatus": 3, "ShadowBday": NOON, "ServerTime": NOON + 40},
            {"state": "running", "run_seconds": 30},
        ),
    ]
    *rows, limited = records(
        tmp_path,
        *(ad(**given) for given, _ in cases),
        ad(ConcurrencyLimits='"MATLAB:2,db"', FPGAsProvisioned=3),
    )
    for row, (_, expected) in zip(rows, cases, strict=True):
        assert {name: row[name] for name in expected} == expected
    assert set(read_amounts(limited["amounts"])) == {Amount("matlab", 2), Amount("db", 1), Amount("fpgas", 3)}


def three_runs(**changes):
    """30 s and 70 s from the first two starts, and then 100 s."""
    times = {"JobLastStartDate": NOON + 100, "JobCurrentStartDate": NOON + 300, "LastVacateTime": NOON + 170}
    return ad(**times | {"RemoteWallClockTime": 200.0} | changes)


@pytest.mark.parametrize(
    ("changes", "core_seconds"),
    [
        ({"CumulativeSlotTime": 30 * 1 + 70 * 8 + 200}, 790),
        # Ten times the cores, on slots that were all alike.
        ({"CumulativeSlotTime": 4000, "MachineAttrSlotWeight0": 20}, 400),
        # Slots of unlike weights leave only the request.
        ({"CumulativeSlotTime": 2700, "MachineAttrSlotWeight0": 20}, 300),
        # An old release.
        ({"CumulativeSlotTime": 400, "LastRemoteWallClockTime": None, "CompletionDate": NOON + 400}, 400),
    ],
)
def test_the_totals_of_earlier_runs(tmp_path, changes, core_seconds):
    cpu = {"RemoteUserCpu": 50.0, "CumulativeRemoteUserCpu": 130.0}
    rows = runs_of(saved(tmp_path, three_runs(**changes, **cpu)))
    assert sum(row["num_cores"] * row["run_seconds"] for row in rows) == core_seconds
    assert [sum(row[name] for row in rows) for name in ("run_seconds", "cpu_seconds")] == [200, 130]
    assert [row["usage_is_estimate"] for row in rows] == [True, True, False]


def test_epoch_files_of_old_and_new_releases(tmp_path):
    def banner(kind, time):
        return f'*** {kind} ClusterId=1 ProcId=0 RunInstanceId=0 Owner="ann" CurrentTime={NOON + time}'

    running = {"JobStatus": 2, "RemoteWallClockTime": 0.0}
    transfer = f"ClusterId = 1\nProcId = 0\nEpochWriteDate = {NOON}\n"
    ads = [
        ad(banner("SPAWN", 10), **running),
        f"{transfer}{banner('INPUT', 11)}\n{transfer}\n",
        ad(banner("EPOCH", 70), **running),
        # The shadow that reconnected.
        ad(banner("EPOCH", 90), **running),
    ]
    path = saved(tmp_path, "".join(ads))
    assert reading(path).batch.skipped == {"record of a transfer or a start": 3}
    assert [(row["state"], row["run_seconds"]) for row in runs_of(path)] == [("completed", 80)]


def test_a_last_ad_waits_for_its_banner_and_a_file_for_one_job_for_its_end(tmp_path):
    first, second = history_ads(HISTORY[1])[:2]
    bare = second.rpartition("***")[0]
    for text, kept in ((first + bare, 1), (first + bare[:2000], 1), (bare[: bare.index("RemoteWall")], 0)):
        batch = reading(saved(tmp_path, text)).batch
        assert (batch.kept, batch.skipped, batch.rejected) == (kept, {"unfinished last ad": 1}, [])
    assert reading(saved(tmp_path, bare.rstrip())).batch.kept == 1


def test_damage_costs_only_its_own_ad(tmp_path):
    grouped, *_ = history_ads(HISTORY[1])
    plain = next(text for text in history_ads(*HISTORY) if "\nClusterId = 1\n" in text)
    torn, holed = grouped[: grouped.index("Environment") + 5], grouped[:900] + "\0" * 50 + grouped[1000:]
    found = reading(saved(tmp_path, torn + plain + holed + "Error: communication error\n" + ad()))
    assert [(row["job_id"], row["account"]) for row in found.table().to_pylist()] == [("1", None)] * 2
    reasons = " ".join(bad.reason for bad in found.batch.rejected)
    assert all(cause in reasons for cause in ("another follows", "block of NUL bytes", "reported an error"))


def test_files_for_one_job_that_were_joined_are_rejected(tmp_path):
    found = reading(saved(tmp_path, ad("").rstrip() + "\n" + ad("", ClusterId=2)))
    assert found.batch.kept == 0 and "no blank line or banner" in found.batch.rejected[0].reason


@pytest.mark.parametrize("path", [HISTORY[1], STATUS])
def test_chunks_and_nights_change_nothing(tmp_path, path):
    whole = read_in_chunks(path, 2**20)
    assert whole[0] and read_in_chunks(path, 3000) == whole
    for cut in (4131, 9000, 20_000):
        assert read_on_two_nights(path, cut, tmp_path) == whole


def test_glideins_mixed_gpus_and_states(tmp_path):
    def slot(name, more=""):
        return f'Machine = "{name.rpartition("@")[2]}"\nName = "{name}"\nTotalCpus = 8.0\n{more}\n'

    gpus = "".join(f'GPUs_GPU_{n} = [ DeviceName = "{model}" ]\n' for n, model in enumerate(("A", "A", "B")))
    slots = [
        *(slot(f"slot{n}@glidein_{pilot}@a") for n in (1, 2) for pilot in (7, 8)),
        slot("slot1@b", f'{gpus}TotalGPUs = 3\nTotalFPGAs = 2\nMachineResources = "Cpus GPUs FPGAs"\n'),
        slot("slot1@c", 'State = "Drained"\n'),
        slot("slot1@d", "Absent = true\n"),
    ]
    nodes = reading(saved(tmp_path, "".join(slots))).table("node_records").to_pylist()
    assert [(node["cores"], node["state"]) for node in nodes] == [
        (16, "up"),
        (8, "up"),
        (8, "drained"),
        (8, "down"),
    ]
    amounts = {Amount("gpu", 2, "gpu", "A"), Amount("gpu", 1, "gpu", "B"), Amount("fpgas", 2)}
    assert set(read_amounts(nodes[1]["amounts"])) == amounts
