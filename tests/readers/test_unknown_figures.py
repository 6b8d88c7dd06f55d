"""Zeros and defaults that stand for something unknown. The records are synthetic."""

import pytest

from corehours.core.settings.reading import ReadingSettings
from corehours.readers.registry import readers
from tests.readers.lsf.test_lsb_acct import record
from tests.support import pbs
from tests.support.gridengine import T, account, as_json
from tests.support.tearing import read_text


def read(reader, text, *names, **settings):
    batch = read_text(readers()[reader], text.rstrip("\n") + "\n", settings=ReadingSettings(**settings))
    (row,) = next(iter(batch.tables.values())).to_pylist()
    return *(row[name] for name in names), " ".join(batch.warnings)


def pbs_end(more):
    return pbs.line(9, "E", text=pbs.ended(0, 9, more=more))


@pytest.mark.parametrize("name", ["gpu_card", "nvidia_gpu", "a100", "cuda_devices"])
@pytest.mark.parametrize(
    ("reader", "setting", "written"),
    [
        ("pbs_accounting", "pbs_gpu_resource", lambda asked: pbs_end(f"Resource_List.{asked}")),
        ("gridengine_accounting", "gridengine_gpu_resource", lambda asked: account(category=f"-l {asked}")),
        ("lsf_acct", "lsf_gpu_resource", lambda asked: record(request=f"rusage[{asked}]")),
    ],
)
def test_gpus_under_a_name_of_the_sites_own(reader, setting, written, name):
    gpus, warning = read(reader, written(f"{name}=2"), "num_gpus")
    assert gpus is None and setting in warning
    assert read(reader, written(f"{name}=2"), "num_gpus", **{setting: name}) == (2, "")
    assert read(reader, written(f"{name}=0"), "num_gpus") == (0, "")
    assert read(reader, written("scratch=2"), "num_gpus") == (0, "")


@pytest.mark.parametrize("asked", ["gres=gpu:2", "gres=scratch+tesla", "gpu=True"])
def test_pbs_gpus_with_no_total(asked):
    gpus, warning = read("pbs_accounting", pbs_end(f"Resource_List.{asked}"), "num_gpus")
    assert gpus is None and "gives no count" in warning


def test_a_pbs_run_of_no_known_size():
    text = f"user=ann start={pbs.T} end={pbs.T + 9} Exit_status=0 resources_used.walltime=00:00:09"
    cores, warning = read("pbs_accounting", pbs.line(9, "E", text=text), "num_cores")
    assert cores is None and "cores are unknown" in warning


def test_pbs():
    assert read("pbs_accounting", pbs_end("Resource_List.gres=matlab:2"), "num_gpus") == (0, "")
    assert read("pbs_accounting", pbs_end("Resource_List.ngpus=two"), "num_gpus")[0] is None
    assert read("pbs_accounting", pbs_end("Resource_List.gpu_type=any"), "num_gpus") == (0, "")
    zeros = pbs_end("Resource_List.mem=0b resources_used.mem=0kb")
    assert read("pbs_accounting", zeros, "max_mem_gb", "peak_mem_gb") == (None, None, "")
    node = "n1\n     Mom = n1\n     state = free\n     resources_available.ncpus = 8\n"
    assert read("pbs_nodes", node, "gpus") == (0, "")
    assert read("pbs_nodes", node + "     resources_available.a100 = 4", "gpus") == (None, "")


@pytest.mark.parametrize(
    ("reader", "written"), [("gridengine_accounting", str), ("gridengine_accounting_json", as_json)]
)
def test_grid_engine(reader, written):
    *figures, warning = read(
        reader, written(account(ru_wallclock=0, cpu=0, failed=19)), "run_seconds", "cpu_seconds"
    )
    assert figures == [100, None] and "wall-clock time of 0" in warning
    assert read(reader, written(account(seconds=0)), "run_seconds", "cpu_seconds") == (0, 0, "")
    assert read(reader, written(account(start_time=0)), "start_time")[0].timestamp() == T + 10
    assert "usage is lost" in read(reader, written(account(end_time=0, ru_wallclock=0)))[0]
    assert read(reader, written(account(slots=0)), "num_cores") == (1, "")
    assert read(reader, written(account(slots=0, granted_pe="mpi", category="-pe mpi 8")), "num_cores") == (
        8,
        "",
    )


def test_a_host_of_unknown_size_is_warned_of():
    text = "HOSTNAME ARCH NCPU LOAD MEMTOT MEMUSE SWAPTO SWAPUS\nn1 - - - - - - -"
    cores, warning = read("gridengine_qhost", text, "cores")
    assert cores is None and "qhost -q" in warning


def test_accelerator_and_swf():
    row = f" 1 {T} {T} {T + 90} {{CORES/many}} 0 0 0 0 0 "
    *figures, warning = read("accelerator_export", row, "num_cores", "cpu_seconds")
    assert figures == [None, None] and "number of cores" in warning
    assert read("swf", f"1 {T} 0 9 4 5 0 4 -1 -1 1 1 1 1 1 -1 -1 -1", "peak_mem_gb")[0] is None
