"""Use above capacity, and the warnings about resources, on synthetic jobs."""

from corehours.accounting.resources.checks import (
    per_slot_warnings,
    unknown_name_warnings,
    unsized_gpu_warnings,
)
from corehours.core.site import Site
from corehours.outputs.operations.health import examine, obstacles_to_closing
from corehours.store.catalogue import load_published
from tests.support.gridengine import account, written
from tests.support.resource_site import POOL, capacity, job, site_of
from tests.support.sites import build, make_site, one_cluster


def warnings(find, site):
    return list(find(Site(site).settings, load_published(Site(site))))


def test_overuse_names_the_resource_and_spares_suspended_runs(tmp_path):
    sizes = [capacity("gpu", 2, name=name) for name in ("h100", "a100")] + [capacity("memory", 50)]
    sizes.append(capacity("license", 0, name="expired"))
    a = [
        job(0, 1, num_gpus=3, gpu_model="h100", licenses="vcs=2;expired", max_mem_gb=100),
        # This ran for two of its three hours, and the next had its GPUs meanwhile.
        job(1, 4, num_gpus=2, gpu_model="a100", run_time="02:00:00"),
        job(2, 3, num_gpus=2, gpu_model="a100"),
    ]
    site = site_of(tmp_path, POOL + "".join(sizes), a, [job(0, 1, licenses="vcs=2", num_cores=1)])
    found = [
        str(finding).partition(", last on")[0] for finding in examine(Site(site), load_published(Site(site)))
    ]
    assert found == [
        "a: the use of h100 GPUs is above capacity in 1 hour, by up to 50%",
        "a: the use of the licence expired is above capacity in 1 hour, at times with a capacity of 0",
        "a: the use of memory is above capacity in 1 hour, by up to 100%",
        "the use of the licence vcs is above capacity in 1 hour, by up to 33%",
    ]
    assert len(obstacles_to_closing(Site(site), "2026-04")) == 3
    for find in (per_slot_warnings, unknown_name_warnings, unsized_gpu_warnings):
        assert warnings(find, site) == []


def test_unknown_names_and_slices_of_unknown_size(tmp_path):
    settings = POOL + '[resources.verdy]\nkind = "license"\n' + capacity("gpu", 4, name="H-100")
    settings += capacity("gpu", 14, name="a100_3g.20gb")
    a = [job(0, 1, num_gpus=1, gpu_model=model, licenses="lic_vcs;verdi") for model in ("h100", "3g.20gb")]
    site = site_of(tmp_path, settings, [*a, job(0, 1, num_gpus=1, gpu_model="a100_3g.20gb")])
    assert warnings(unknown_name_warnings, site) == [
        "[resources.verdy] names verdy, which no run and no listing has, so it has no effect. "
        "Did you mean verdi?",
        "[[capacity]] names H-100, which no run and no listing has, so it has no effect. "
        "Did you mean h100 or a100?",
        "[[capacity]] names a100_3g.20gb, whose use counts under a100. Give the capacity as a number of "
        "whole a100 GPUs.",
    ]
    (warning,) = warnings(unsized_gpu_warnings, site)
    assert "not in gpu_hours" in warning and 'gpu_fraction in [resources."3g.20gb"]' in warning


def test_grid_engine_is_asked_for_its_complexes_until_it_has_given_them(tmp_path):
    make_site(tmp_path, one_cluster("gridengine", "in"))
    (tmp_path / "in").mkdir()
    written(tmp_path / "in" / "accounting", account(category="-l vcs=1 -pe smp 4", granted_pe="smp", slots=4))
    build(tmp_path)
    (warning,) = warnings(per_slot_warnings, tmp_path)
    assert "count vcs for each slot" in warning and "qconf -sc" in warning
    header = "#name shortcut type relop requestable consumable default urgency"
    written(tmp_path / "in" / "complexes", header, "vcs vcs INT <= YES YES 0 0")
    build(tmp_path)
    assert warnings(per_slot_warnings, tmp_path) == []
