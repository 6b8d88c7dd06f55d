import json
import random

import pytest

from corehours.core.errors import InputError
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.driver import file_source, read_batches
from corehours.readers.registry import readers, recognise
from tests.support.files import DATA, DEMO_CAPTURES
from tests.support.fuzzing import with_lines_spoilt
from tests.support.reading import read_in_chunks, read_on_two_nights

FORMATS = {"gridengine_qconf", "gridengine_share_mon", "slurm_shares", "pbs_shares"}
ALDER, BIRCH, CEDAR = (DEMO_CAPTURES / name / "shares" for name in ("alder", "birch", "cedar"))
SLURM, GRIDENGINE = DATA / "slurm" / "shares", DATA / "gridengine" / "shares"
MUTATIONS = 40
SAMPLES = [
    *(path for folder in (ALDER, BIRCH, CEDAR) for path in sorted(folder.rglob("*")) if path.is_file()),
    *sorted(SLURM.glob("*_*.txt")),
    *sorted((GRIDENGINE / "edge" / "config").iterdir()),
    GRIDENGINE / "sge_share_mon_n.txt",
]


def batches_of(path, **settings):
    source = file_source(path, settings=ReadingSettings(**settings))
    return [batch for batch, _ in read_batches(recognise(source), source)]


def rows_of(path, contract, **settings):
    tables = [batch.tables.get(contract) for batch in batches_of(path, **settings)]
    return [row for table in tables if table for row in table.to_pylist()]


def tree_in(path, **settings):
    return {row["path"]: row["shares"] for row in rows_of(path, "share_node_records", **settings)}


def settings_in(path):
    rows = rows_of(path, "share_setting_records")
    return {name: value for row in rows for name, value in json.loads(row["settings"]).items()}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "input").write_text(text)
        return tmp_path / "input"

    return save


def sstree(*nodes):
    return "".join(f"id={n}\nname={name}\ntype=0\nshares=1\nchildnodes={below}\n" for n, name, below in nodes)


def test_only_our_formats_are_recognised():
    others = [DATA / "pbs" / "shares" / "20261102T010210Z.g.txt", SLURM / "ticks.txt"]
    others += [p for p in DEMO_CAPTURES.rglob("*") if p.is_file() and "shares" not in p.parts]
    # It holds `qconf -se`, which also gives hosts' usage scaling.
    others.remove(DEMO_CAPTURES / "birch" / "resources.txt")
    for path in [*SAMPLES, *others]:
        head = file_source(path).head
        found = {name for name in FORMATS if readers()[name].recognises(head)}
        assert len(found) == (path in SAMPLES), path
    assert {recognise(file_source(path)).format for path in SAMPLES} == FORMATS


def test_every_way_of_printing_a_slurm_tree_gives_the_same_tree():
    paths = [ALDER / "dump_1762074315.cfg", SLURM / "assoc_parent.txt", SLURM / "assoc_tree_fixed.txt"]
    assert len({row["digest"] for path in paths for row in rows_of(path, "share_node_records")}) == 1
    tree = tree_in(paths[0])
    assert len(tree) == 21
    assert (tree["/root"], tree["/chip/rtl/slalice"], tree["/chip/verif/sldave"]) == (1, 3, None)


def test_associations_without_parents_say_what_to_ask_for():
    (batch,) = batches_of(SLURM / "assoc.txt")
    assert list(batch.tables) == ["scheduling_records"] and "ParentName" in next(iter(batch.warnings))


def test_slurm_names_that_would_share_a_path_do_not(saved):
    dump = saved(
        "Cluster - 'x'\nParent - 'root'\nAccount - 'ann':Description='a:Fairshare=9':FairShare=parent\n"
        "User - 'ann':Fairshare=2\nUser - 'bob':Partition='gpu':Fairshare=3\nUser - 'bob'\n"
    )
    assert tree_in(dump) == {"/": None, "/ann": None, "/ann (user)": 2, "/bob": 1, "/bob@gpu": 3}


def test_trees_of_several_slurm_clusters_need_a_choice(saved):
    path = saved("Cluster|Account|User|ParentName|Share\na|root|||1\na|x||root|5\nb|root|||1\nb|y||root|7\n")
    assert tree_in(path, slurm_cluster="b") == {"/": None, "/y": 7}
    with pytest.raises(InputError, match="slurm_cluster"):
        batches_of(path)


def test_a_grid_engine_tree_whose_ids_are_all_zero():
    assert tree_in(GRIDENGINE / "edge" / "config" / "qconf_sstree.txt") == {
        **{"/": None, "/chip": 70, "/chip/default": 10},
        **{"/gealice": 20, "/default": 10, "/gecarol": 5},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 root 1\nb 2 c 1\nc 3 b 1\nd 4 c 1\n", "line 2: .*cycle: 'b'"),
        ("a 1 root 1\nb 2 gone 1\n", "line 2: the parent 'gone' of 'b' is missing"),
        ("a 1 root 1\nb 2 a 1\nb 3 root 1\n", "line 3: .*'b' twice"),
        ("a 1 root 1\nc 1 root 1\nb 2 a -4\n", "line 3: the share of 'b'"),
        ("Cluster - 'x'\nParent - 'gone'\nUser - 'ann'\n", "line 3: the parent 'gone' of 'ann'"),
        ("Cluster - 'x'\nAccount - 'a'\nParent - 'a'\nAccount - 'a'\n", "line 4: .*'a' twice"),
        ("Account|User|ParentName|Share\nroot|||1\na||b|1\nb||a|1\n", "cycle: 'a'"),
        (sstree((0, "Root", "1"), (1, "a", "0")), "cycle: 'Root'"),
        (sstree((0, "Root", "1"), (1, "a", "2"), (2, "b", "1")), "'a' is a child of both"),
        (sstree((0, "Root", "1,7"), (1, "a", "NONE")), "child node 7 of 'Root' is missing"),
        (sstree((0, "Root", "NONE"), (1, "a", "NONE")), "'a' has no parent"),
        (sstree((0, "Root", "1,2"), (1, "a", "NONE"), (2, "a", "NONE")), "'a' twice"),
        (
            "fairshare_usage_res: \"__import__('os').getpid()\"\n",
            "line 1: fairshare_usage_res cannot be used",
        ),
        ("fairshare_entity: host\n", "not one of euser"),
    ],
)
def test_a_bad_file_is_refused_with_its_node_or_setting_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        batches_of(saved(text))


def test_a_bad_snapshot_costs_only_itself(saved):
    good, bad = sstree((0, "Root", "NONE")), sstree((0, "Root", "5"))
    batches = batches_of(
        saved(
            f"### 1773183600 qconf -sstree\n{bad}### 1773183601 date\nx\n### 1773183700 qconf -sstree\n{good}"
        )
    )
    assert [rejection.line for batch in batches for rejection in batch.rejected] == [2]
    assert [sum(batch.kept for batch in batches), sum(batch.skipped.total() for batch in batches)] == [1, 1]


def test_an_absurd_label_does_not_move_the_clusters_now(saved):
    batches = batches_of(saved("### 9773183600 qconf -sstree\n" + sstree((0, "Root", "NONE"))))
    assert [(len(batch.rejected), batch.latest_time) for batch in batches] == [(1, None)]


def test_settings_after_many_comments(saved):
    config = saved("# fairshare_entity: queue\n" * 900 + "fairshare_entity: egroup  # ours\n")
    assert settings_in(config) == {"entity": "egroup"}


def test_settings():
    qconf = settings_in(BIRCH / "qconf.txt")
    assert (qconf["half_life_seconds"], qconf["usage_weight.mem"]) == ("3600", "0.25")
    # It stands on a folded line.
    assert qconf["acct_reserved_usage"] == "true"
    assert settings_in(GRIDENGINE / "edge" / "config" / "qconf_ssconf.txt")["half_life_seconds.cpu"] == "600"
    assert settings_in(ALDER / "partition_1762074315.txt") == {
        "billing_weights.batch": f"cpu=1.0,mem={0.25 / 1024},license/vcs=2.0",
        "billing_weights.gpu": f"cpu=0.5,mem={0.125 / 1024},gres/gpu=8.0",
        "billing_weights.plain": "cpu=1.0",
    }


def test_delete_time_is_permanent_active_or_an_epoch_in_any_unit(saved):
    times = (0, 1, 1773188056, 1773188056000, 1773188056000000)
    text = "".join(f"name u\noticket 0\nfshare 0\ndelete_time {t}\ndefault_project NONE\n" for t in times)
    rows = rows_of(saved(text), "share_user_records")
    assert [row["evidence"] for row in rows] == ["permanent", "active", *["expiring"] * 3]
    assert {row["delete_time"].timestamp() for row in rows[2:]} == {1773188056}


def test_a_share_monitor_sample_has_the_time_of_its_root():
    rows = rows_of(BIRCH / "sge_share_mon_u.tsv", "reported_share_records")
    assert {row["time"] for row in rows} == {row["time"] for row in rows if row["path"] == "/"}


@pytest.mark.parametrize("name", ["birch/shares/users.txt", "birch/shares/sge_share_mon_u.tsv"])
def test_chunks_and_nights_change_nothing(name, tmp_path):
    path = DEMO_CAPTURES / name
    whole = read_in_chunks(path, 2**20)
    assert read_in_chunks(path, 4000) == whole
    assert read_on_two_nights(path, path.stat().st_size // 2, tmp_path) == whole


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_mutations_are_read_rejected_or_refused(path, tmp_path):
    chance, reader = random.Random(path.name), recognise(file_source(path))
    data, records = path.read_bytes()[:9000], 0
    for _ in range(MUTATIONS):
        (tmp_path / "mutant").write_bytes(with_lines_spoilt(data, chance))
        try:
            # The driver raises if the records do not add up.
            batches = [batch for batch, _ in read_batches(reader, file_source(tmp_path / "mutant"))]
        except InputError as error:
            assert error.line and error.cause
            continue
        for table in (table for batch in batches for table in batch.tables.values()):
            assert table["time"].null_count == 0
        records += sum(batch.records for batch in batches)
    assert records
