"""Each expected start is worked out by hand from Slurm's rules, to the ten seconds."""

import pytest

from corehours.core.errors import ConfigError
from corehours.core.words import durations
from corehours.replay.slurm.requests import feature_test
from tests.support.replays import T0
from tests.support.slurm_replay import PROMPT, Replayed, SlurmJob, node, partition, tree

TWO = [node("n1"), node("n2")]
DAY = 86400


def test_backfill_starts_only_what_ends_before_a_booking(tmp_path):
    jobs = [
        SlurmJob(0, 600),
        SlurmJob(10, 100, cpus=8, nodes=2),
        SlurmJob(20, 900, cpus=1),
        SlurmJob(30, 100, cpus=1),
    ]
    changes = ["SchedulerType=sched/backfill", "SchedulerType=sched/builtin", "bf_window=60,5"]
    found = Replayed(tmp_path, TWO, jobs, {"set": changes})
    assert found.starts(0) == [0, 600, 700, 30]
    assert found.column("waited_for")[1:3] == ["cores", "jobs of higher priority"]
    # A start beyond the window books nothing, so the long job overtakes the wide one.
    assert found.starts(1) == [0, 920, 20, 30]
    assert found.starts(2) == [0, 600, 700, 700]


def test_backfill_tests_only_so_many_jobs(tmp_path):
    jobs = [SlurmJob(0, 600), SlurmJob(10, 100, cpus=8, nodes=2), SlurmJob(20, 100, cpus=1)]
    for setting in ("bf_max_job_test", "bf_max_job_user", "bf_max_job_part"):
        found = Replayed(tmp_path, TWO, jobs, {"set": f"{setting}=1,2"})
        assert (found.starts(0)[2], found.starts(1)[2]) == (700, 20)


def test_jobs_wait_for_memory_and_for_their_model_of_gpu(tmp_path):
    nodes = [node("a", 8, gres="gpu:a100:1"), node("v", 8, gres="gpu:v100:2")]
    a100, got_a100 = "gres/gpu=1,gres/gpu:a100=1", "cpu=1,mem=1G,node=1,gres/gpu=1,gres/gpu:a100=1"
    jobs = [
        SlurmJob(0, 300, 1, more=a100),
        SlurmJob(10, 100, 1, more="gres/gpu=1", given=got_a100),
        SlurmJob(20, 100, 1, more=a100),
        SlurmJob(30, 100, 1, gb=16),
    ]
    found = Replayed(tmp_path, nodes, jobs)
    assert found.starts() == [0, 10, 300, 110]
    assert found.column("node_list") == ["a", "v", "a", "v"]
    assert found.column("waited_for")[2:] == ["a100 GPUs", "memory"]
    hours = sum(row["wait_hours"] for row in found.outcomes[0].waits_by_cause("queue"))
    assert hours * 3600 == pytest.approx(sum(found.column("wait_seconds")))


def test_cores_go_with_their_threads_and_light_nodes_go_first(tmp_path):
    nodes = [node("n1", more="State=IDLE Weight=9"), node("n2", threads=2, more="State=IDLE Weight=1")]
    found = Replayed(tmp_path, nodes, [SlurmJob(0, cpus=1), SlurmJob(0, cpus=1), SlurmJob(0, cpus=1)])
    assert (found.column("node_list"), found.column("num_cores")) == (["n2", "n2", "n1"], [2, 2, 1])


def test_exclusive_jobs_take_the_node_and_tasks_may_spread(tmp_path):
    jobs = [
        SlurmJob(0, 100, 1, given="cpu=4,mem=1G,node=1", node_list="n1"),
        SlurmJob(10, 300, 1),
        SlurmJob(20, 100, 7, given="cpu=7,mem=1G,node=2", node_list="n[1-2]"),
    ]
    found = Replayed(tmp_path, TWO, jobs)
    assert found.starts() == [0, 10, 100]
    assert found.column("node_list") == ["n1", "n2", "n1,n2"]


@pytest.mark.parametrize(
    ("constraints", "matches"),
    [("a", "a ab"), ("a&b", "ab"), ("a|c", "a ab c"), ("(a&b)|c", "ab c"), ("[a*1&c*2]", "a ab c")],
)
def test_constraints(constraints, matches):
    assert [
        own for own in ("a", "ab", "b", "c") if feature_test(constraints)(frozenset(own))
    ] == matches.split()


def test_a_job_that_fits_no_node_is_named_and_holds_nobody_up(tmp_path):
    nodes = [node("n1", more="State=IDLE AvailableFeatures=old")]
    jobs = [
        SlurmJob(0, gb=17),
        SlurmJob(0, more="gres/gpu=1"),
        SlurmJob(0, constraints="new"),
        SlurmJob(10, constraints="old"),
    ]
    found = Replayed(tmp_path, nodes, jobs)
    assert found.starts() == [10]
    assert "There are 3: 1, 2, 3. The first asks for node=1,cpu=4,mem=17G in p." in found.remarks
    assert [(row["jobs"], row["job_ids"]) for row in found.outcomes[0].left_out_rows()] == [(3, "1,2,3")]


def test_a_tier_outranks_priority_and_age_can_outweigh_a_qos(tmp_path):
    jobs = [SlurmJob(0, 600), SlurmJob(10), SlurmJob(400, qos="high"), SlurmJob(410, partition="q")]
    found = Replayed(
        tmp_path,
        [node("n1", partitions="p,q")],
        jobs,
        {"set": "PriorityWeightAge=1000,2000"},
        config="PriorityWeightQOS=1000 PriorityMaxAge=00:10:00",
        qos="Name|Priority|UsageFactor\nnormal|0|1\nhigh|5|1\n",
        partitions=partition("p", "PriorityTier=1") + partition("q", "PriorityTier=2"),
    )
    # At 660 s the ages are 1 and 260/600, so the gap is 567 with the lower weight and 1,133 with the higher.
    assert (found.starts(0), found.starts(1)) == ([0, 800, 700, 600], [0, 700, 800, 600])


def test_a_period_starts_with_what_ran_waited_and_was_used(tmp_path):
    jobs = [
        SlurmJob(0, 5000, user="bob"),
        SlurmJob(DAY - 100, 400, node_list="n1", user="cy"),
        SlurmJob(DAY - 50, 100, start=DAY + 300, user="cy"),
        SlurmJob(DAY, user="bob"),
        SlurmJob(DAY + 10, user="ann"),
    ]
    found = Replayed(
        tmp_path, [node("n1")], jobs, {"from": "2024-01-02"}, config="PriorityWeightFairshare=1000"
    )
    # geo has used less than bio, and within bio ann has used less than bob.
    assert found.starts() == [DAY + 500, DAY + 400]


def test_a_job_that_was_cancelled_keeps_its_place_until_then(tmp_path):
    jobs = [SlurmJob(0, 600), SlurmJob(10, cpus=8, nodes=2, cancelled=200), SlurmJob(20, 900)]
    assert Replayed(tmp_path, TWO, jobs).starts() == [0, 200]


def test_the_machine_follows_its_history(tmp_path):
    events = (
        "NodeName|Cluster Nodes|TimeStart|TimeEnd|State\n"
        f"|n1|{T0 - 10}|{T0 + 500}|\n|n[1-2]|{T0 + 500}|Unknown|\nn1||{T0}|{T0 + 200}|DOWN\n"
    )
    listing = f"### {T0 + 900} scontrol show node\n{node('n1')}{node('n2')}"
    found = Replayed(tmp_path, [listing], [SlurmJob(0, 1000), SlurmJob(10, 1000)], events=events)
    assert (found.starts(), found.column("node_list")) == ([200, 500], ["n1", "n2"])
    assert found.column("waited_for")[0] == "nodes that were down"


def test_a_drain_begins_when_its_reason_says(tmp_path):
    draining = node("n1", more=f"State=MIXED+DRAIN Reason=fan [root@{T0 + 50}]")
    listings = [f"### {T0} x\n", node("n1"), f"### {T0 + 200} x\n", draining]
    events = f"NodeName|TimeStart|TimeEnd|State\nn1|{T0 + 300}|{T0 + 400}|DRAIN\n"
    found = Replayed(tmp_path, listings, [SlurmJob(0, 300, 1), SlurmJob(60, cpus=1)], events=events)
    assert found.starts() == [0, 400]


SMALL = [
    SlurmJob(0, cpus=1),
    SlurmJob(10, cpus=1),
    SlurmJob(20, cpus=1, user="bob"),
    SlurmJob(30, cpus=1, user="cy"),
]


@pytest.mark.parametrize(
    ("listings", "starts"),
    [
        ({"qos": "Name|MaxJobsPU\nnormal|1\n"}, [0, 100, 20, 30]),
        ({"qos": "Name|MaxTRESPA\nnormal|mem=2G\n"}, [0, 10, 100, 30]),
        ({"tree": tree(science=":GrpTRES=cpu=2")}, [0, 10, 100, 110]),
        ({"tree": tree(bio=":MaxJobs=1")}, [0, 100, 20, 30]),
        # A QOS takes precedence over an association, and the partition's QOS over the job's.
        ({"tree": tree(bio=":MaxJobs=1"), "qos": "Name|MaxJobsPU\nnormal|2\n"}, [0, 10, 20, 30]),
        (
            {"qos": "Name|MaxJobsPU\nnormal|1\nown|2\n", "partitions": partition("p", "QoS=own")},
            [0, 10, 20, 30],
        ),
        (
            {
                "qos": "Name|MaxJobsPU|Flags\nnormal|1|OverPartQOS\nown|2|\n",
                "partitions": partition("p", "QoS=own"),
            },
            [0, 100, 20, 30],
        ),
        # A shared node counts once.
        ({"tree": tree(science=":GrpTRES=node=1")}, [0, 10, 20, 30]),
        # Each job may last two minutes. With 100 s used, that no longer fits into the two that were given.
        ({"tree": tree(ann=":GrpTRESMins=cpu=2")}, [0, None, 20, 30]),
        (
            {"tree": tree(bio=":GrpJobs=1"), "config": "AccountingStorageEnforce=associations"},
            [0, 10, 20, 30],
        ),
    ],
)
def test_limits(tmp_path, listings, starts):
    assert Replayed(tmp_path, TWO, SMALL, **listings).starts() == starts


def test_minutes_from_before_the_period_count_and_a_limit_can_be_raised(tmp_path):
    jobs = [SlurmJob(0, 600, 1), SlurmJob(DAY, 120, 1)]
    options = {"from": "2024-01-02", "set": [f"account.science.GrpTRESMins=cpu={most}" for most in (11, 12)]}
    found = Replayed(tmp_path, TWO, jobs, options, config="PriorityDecayHalfLife=00:00:00")
    assert (found.starts(0), found.starts(1)) == ([None], [DAY])
    assert (
        "1 job never started, waiting for the limit GrpTRESMins=cpu=11 of account science: 2."
        in found.remarks
    )


def test_licences(tmp_path):
    jobs = [
        SlurmJob(10 * n, cpus=1, more=more)
        for n, more in enumerate(["license/sim=2", "license/sim=1", "license/x=9"])
    ]
    found = Replayed(
        tmp_path, TWO, jobs, {"set": "license.sim=2,3"}, licenses="LicenseName=sim Total=2 Used=0\n"
    )
    assert (found.starts(0), found.starts(1)) == ([0, 100, 20], [0, 10, 20])
    assert found.column("waited_for")[1] == "the licence sim"
    assert "never run out: x." in found.remarks


def test_nodes_are_added_removed_and_replaced(tmp_path):
    jobs = [SlurmJob(0) for _ in range(4)]
    found = Replayed(tmp_path, TWO, jobs, {"add_nodes": "0,2:n1", "remove_nodes": ["n2", "0:n1"]})
    assert [found.starts(trial) for trial in range(4)] == [
        [0, 100, 200, 300],
        [0, 0, 0, 100],
        [0, 0, 100, 100],
        [0] * 4,
    ]
    assert [outcome.summary()["nodes"] for outcome in found.outcomes] == [1, 3, 2, 4]
    (listing := tmp_path / "planned.txt").write_text(node("big", 12, more="State=DOWN"))
    assert Replayed(tmp_path, TWO, jobs, {"nodes": str(listing)}).starts() == [0, 0, 0, 100]


def test_load_copies_or_takes_away_a_share_of_the_jobs(tmp_path):
    jobs = [SlurmJob(200 * n) for n in range(20)]
    more, less = (
        outcome.summary()
        for outcome in Replayed(tmp_path, [node("n1")], jobs, {"load": ["+50%", "-25%"]}).outcomes
    )
    assert (more["jobs"], less["jobs"], less["not_replayed"]) == (20, 15, 5)
    assert more["utilization"] == pytest.approx(1.5 * more["baseline_utilization"], rel=0.1)
    assert more["mean_wait_seconds"] > 5 > more["baseline_mean_wait_seconds"]


def test_what_is_missing_or_not_modelled_is_said_after_the_error(tmp_path):
    config, scheduler = "PreemptMode=REQUEUE PriorityWeightQOS=5", f"{PROMPT},bf_licenses"
    remarks = Replayed(tmp_path, TWO, [SlurmJob(0, start=900)], config=config, scheduler=scheduler).remarks
    assert remarks.startswith("The baseline is far from the record, so")
    for part in (
        "not modelled: PreemptMode=REQUEUE, bf_licenses",
        "PriorityMaxAge=7-0",
        "priorities of QOS are not known",
    ):
        assert part in remarks


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"add_nodes": "2:n3"}, "there is no node 'n3'"),
        ({"add_nodes": "n1"}, "write it like 2:ga01"),
        ({"remove_nodes": "n[1-2]"}, "leaves no node"),
        ({"remove_nodes": "3:n1"}, "only 2 nodes like n1"),
        ({"set": "PriorityWeightAgee=1"}, "did you mean PriorityWeightAge"),
        ({"set": "PriorityWeightAge=high"}, "PriorityWeightAge is 'high'"),
        ({"set": "PriorityWeightAge=5,000"}, "write 5000"),
        ({"set": "qos.norml.MaxJobsPU=1"}, "did you mean normal"),
        ({"set": "qos.normal.MaxTRESPU=gpu=1"}, "there is no TRES 'gpu'; did you mean gres/gpu"),
        ({"set": "PriorityWeightTRES=gpu=1000"}, "there is no TRES 'gpu'"),
        ({"set": "qos.normal.Flags=NoReserv"}, "did you mean NoReserve"),
        ({"set": "partition.p.LLN=maybe"}, "LLN=yes"),
        ({"set": "qos.normal.MaxTRESPU=8"}, "write it like cpu=64"),
    ],
)
def test_mistakes_in_a_what_if(tmp_path, options, message):
    with pytest.raises(ConfigError, match=message):
        Replayed(tmp_path, TWO, SMALL, options)


def test_minutes_of_running_jobs_are_released_only_at_a_recalculation(tmp_path):
    jobs = [SlurmJob(0, 600, 1), SlurmJob(10, 300, 1), SlurmJob(190, 10, 1, user="cy")]
    # The second job needs 5 of the 13 minutes. They are free after 70 s, but Slurm looks every 300 s.
    config = "PriorityCalcPeriod=00:05:00 BOOT_TIME=2024-01-01T00:00:00"
    found = Replayed(tmp_path, TWO, jobs, config=config, tree=tree(bio=":GrpTRESRunMins=cpu=13"))
    assert found.starts() == [0, 300, 190]


def test_a_job_whose_kind_of_node_is_down_does_not_close_its_partition(tmp_path):
    events = f"NodeName|TimeStart|TimeEnd|State\ng|{T0}|{T0 + 500}|DOWN\n"
    nodes, config = [node("g", gres="gpu:1"), node("n1")], "SchedulerType=sched/builtin"
    jobs = [SlurmJob(0, more="gres/gpu=1"), SlurmJob(10)]
    assert Replayed(tmp_path, nodes, jobs, config=config, events=events).starts() == [500, 10]
    # It does if the partition has too few nodes of any kind.
    jobs = [SlurmJob(0, cpus=8, nodes=2), SlurmJob(10)]
    assert Replayed(tmp_path, nodes, jobs, config=config, events=events).starts() == [500, 600]


@pytest.mark.parametrize(
    ("sockets", "selection", "starts", "cpus"),
    [(2, "CR_Core", [0, 0, 100], 2), (2, "CR_CPU", [0, 0, 100], 1), (4, "CR_Core", [0, 0, 0], 1)],
)
def test_two_jobs_never_share_a_core(tmp_path, sockets, selection, starts, cpus):
    nodes = [node("n1", threads=2, more=f"State=IDLE Sockets={sockets}")]
    found = Replayed(tmp_path, nodes, [SlurmJob(0, cpus=1)] * 3, config=f"SelectTypeParameters={selection}")
    assert (found.starts(), found.column("num_cores")) == (starts, [cpus] * 3)


def test_a_job_with_gpus_takes_the_first_node_and_not_the_tightest(tmp_path):
    nodes = [node("n1", 8, gres="gpu:1"), node("n2", 4, gres="gpu:1")]
    jobs = [SlurmJob(0, cpus=2, more="gres/gpu=1"), SlurmJob(10, cpus=2)]
    assert Replayed(tmp_path, nodes, jobs).column("node_list") == ["n1", "n2"]


def test_the_least_loaded_node_has_the_largest_fraction_free(tmp_path):
    nodes, jobs = [node("n1", 16), node("n2", 4)], [SlurmJob(10 * n, cpus=2) for n in range(3)]
    found = Replayed(tmp_path, nodes, jobs, partitions=partition("p", "LLN=YES"))
    assert found.column("node_list") == ["n1", "n2", "n1"]


def test_waits_are_rounded_once():
    assert durations(45.2536, 68.1499, 0.004, None)[:3] == ["45.3 s", "68.1 s", "0 s"]


def test_weights_of_tres(tmp_path):
    jobs = [SlurmJob(0), SlurmJob(10, cpus=3), SlurmJob(20, cpus=3, more="license/sim=1"), SlurmJob(30, gb=8)]
    weights = ("License/sim=1000", "Billing=1000", "Mem=1024000G", "CPU=-1000,Node=5000")
    options = {"set": [f"PriorityWeightTRES={text}" for text in weights]}
    found = Replayed(tmp_path, [node("n1")], jobs, options, licenses="LicenseName=sim Total=2 Used=0\n")
    assert [found.starts(trial).index(100) for trial in range(4)] == [2, 3, 3, 1]


def test_a_job_beyond_max_time_holds_nobody_up(tmp_path):
    jobs = [SlurmJob(0, 600), SlurmJob(10, cpus=8, nodes=2, minutes=61, cancelled=999), SlurmJob(20, 900)]
    assert Replayed(tmp_path, TWO, jobs, partitions=partition("p", "MaxTime=01:00:00")).starts() == [0, 20]


def test_a_change_to_an_account_reaches_those_who_inherit_from_it(tmp_path):
    rows = ["root|||", "science||root|1", "bio||science|1", "bio|ann||1", "geo||science|2", "geo|cy||1"]
    listing = "Cluster|Share|Account|User|ParentName|MaxJobs\n" + "".join(f"c|1|{row}\n" for row in rows)
    jobs = [SlurmJob(0, cpus=1, user=user) for user in ("ann", "ann", "cy", "cy")]
    found = Replayed(tmp_path, TWO, jobs, {"set": "account.science.MaxJobs=1,5"}, tree=listing)
    assert (found.starts(0), found.starts(1)) == ([0, 100, 0, 100], [0, 0, 0, 100])


def test_several_amounts_of_a_tres_are_tried(tmp_path):
    found = Replayed(tmp_path, TWO, SMALL, {"set": "qos.normal.MaxTRESPU=mem=1G,2G"})
    assert (found.starts(0), found.starts(1)) == ([0, 100, 20, 30], [0, 10, 20, 30])


def test_a_listing_says_how_it_differs_from_the_record(tmp_path):
    (listing := tmp_path / "planned.txt").write_text(node("n1", 8) + node("n[3-4]", partitions="typo"))
    remarks = Replayed(tmp_path, TWO, SMALL, {"nodes": str(listing)}).remarks
    assert "changes n1 (cpu=8,mem=16G in p); adds n3, n4 (cpu=4,mem=16G in typo); lacks n2." in remarks
    assert "no known partition, so no job can use them: n3, n4." in remarks
    listing.write_text(node("n1").replace("16384", "lots"))
    with pytest.raises(ConfigError, match="line 1: the node n1 needs RealMemory"):
        Replayed(tmp_path, TWO, SMALL, {"nodes": str(listing)})


def test_what_a_record_lacks_and_further_unmodelled_settings_are_said(tmp_path):
    found = Replayed(
        tmp_path,
        TWO,
        [SlurmJob(0, partition="", qos="")],
        qos="Name|Flags|MaxJobsAccruePU|UsageFactor\nnormal|Relative|3|1\n",
        partitions=partition("p", "State=DOWN"),
    )
    assert found.starts() == [0]
    for part in (
        "State of partition p, Relative of QOS normal, MaxJobsAccrue",
        "no QOS in",
        "no partition in",
    ):
        assert part in found.remarks
