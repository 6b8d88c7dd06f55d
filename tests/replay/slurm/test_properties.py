"""Whatever the cluster and the jobs, nothing is over-committed and no job starts before it arrives."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.slurm_replay import PROMPT, Replayed, SlurmJob, node, tree

MODELS = ("a100", "v100")
NODES = st.lists(
    st.fixed_dictionaries(
        {
            "cpus": st.sampled_from([4, 8]),
            "gb": st.sampled_from([8, 16]),
            "threads": st.sampled_from([1, 2]),
            "model": st.sampled_from(MODELS),
            "gpus": st.integers(0, 3),
            "partitions": st.sampled_from(["p", "q", "p,q"]),
        }
    ),
    min_size=2,
    max_size=5,
)
LIMITS = st.fixed_dictionaries(
    {
        name: st.integers(low, high)
        for name, (low, high) in {
            "jobs": (1, 4),
            "cpu": (4, 16),
            "a100": (1, 3),
            "node": (1, 3),
            "sim": (1, 3),
        }.items()
    }
)


def random_job(chance):
    """Returns the job, and what it needs of each node and of the licences."""
    nodes, model = chance.choice([1, 1, 1, 2]), chance.choice([*MODELS, None])
    need = {"cpus": chance.randint(1, 4), "gb": chance.randint(1, 8), "gpus": chance.choice([0, 0, 1, 2])}
    gpus, licences = nodes * need["gpus"], chance.choice([0, 0, 1])
    more = [f"gres/gpu={gpus}"] * bool(gpus) + [f"gres/gpu:{model}={gpus}"] * bool(gpus and model)
    job = SlurmJob(
        submit=chance.randint(0, 600),
        run=chance.randint(1, 200),
        cpus=nodes * need["cpus"],
        gb=nodes * need["gb"],
        nodes=nodes,
        more=",".join(more + ["license/sim=1"] * licences),
        minutes=chance.randint(1, 5),
        user=chance.choice(["ann", "bob", "cy"]),
        partition=chance.choice("pq"),
    )
    return job, need | {"model": model if gpus else None, "sim": licences}


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    NODES,
    LIMITS,
    st.sampled_from([PROMPT, "bf_interval=20", "defer,bf_max_job_test=3"]),
    st.randoms(use_true_random=True),
)
def test_nothing_is_over_committed(tmp_path_factory, kinds, most, scheduler, chance):
    jobs, needs = zip(*(random_job(chance) for _ in range(80)), strict=True)
    nodes = {f"n{number}": kind for number, kind in enumerate(kinds)}
    found = Replayed(
        tmp_path_factory.mktemp("cluster"),
        [
            node(
                name,
                own["cpus"],
                own["gb"],
                f"gpu:{own['model']}:{own['gpus']}",
                own["partitions"],
                own["threads"],
            )
            for name, own in nodes.items()
        ],
        jobs,
        config="PriorityWeightFairshare=1000 PriorityWeightAge=500 "
        "PriorityWeightJobSize=800 PriorityMaxAge=00:05:00",
        scheduler=scheduler,
        tree=tree(science=f":GrpTRES='gres/gpu:a100={most['a100']}'", bio=f":GrpTRES=cpu={most['cpu']}"),
        qos=f"Name|MaxJobsPU|MaxTRESPU\nnormal|{most['jobs']}|node={most['node']}\n",
        licenses=f"LicenseName=sim Total={most['sim']} Used=0\n",
    )
    rows = found.rows()
    assert len(rows) + found.outcomes[0].left_out["fits no node"] == len(jobs)
    started = [
        (row, jobs[number - 1], needs[number - 1]) for number, row in rows.items() if row["start"] is not None
    ]
    for row in rows.values():
        assert row["start"] is not None or "never started, waiting for the limit" in found.remarks
    for row, job, need in started:
        hosts = [nodes[name] for name in row["node_list"].split(",")]
        assert row["start"] >= job.submit and len(hosts) == job.nodes
        assert all(
            job.partition in own["partitions"] and need["model"] in (None, own["model"]) for own in hosts
        )
    for moment in {row["start"] for row, _, _ in started}:
        used, nodes_of_users = Counter(), set()
        for row, job, need in (one for one in started if one[0]["start"] <= moment < one[0]["end"]):
            used["jobs", job.user] += 1
            used["sim", ""] += need["sim"]
            for name in row["node_list"].split(","):
                cpus = -(-need["cpus"] // nodes[name]["threads"]) * nodes[name]["threads"]
                used.update({("cpus", name): cpus, ("gb", name): need["gb"], ("gpus", name): need["gpus"]})
                used["cpu", ""] += cpus * (job.user != "cy")
                used["a100", ""] += need["gpus"] * (nodes[name]["model"] == "a100")
                nodes_of_users.add((job.user, name))
        used.update(("node", user) for user, _ in nodes_of_users)
        for (what, owner), amount in used.items():
            assert amount <= nodes.get(owner, most)[what], (moment, what, owner)
