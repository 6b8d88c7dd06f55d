import pytest

from tests.support.sites import command

CLUSTER = '[clusters.a]\nscheduler = "slurm"\nfiles = ["x"]\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'timezone = "America/NewYork"\n' + CLUSTER,
            "line 1: timezone: 'America/NewYork' is not a time zone; did you",
        ),
        (CLUSTER + "coers = 4\n", "line 4: clusters.a.coers: no such setting; did you mean cores?"),
        (CLUSTER + "cores = -1\n", "line 4: clusters.a.cores: Input should be greater than 0, not -1"),
        (
            CLUSTER + "max_fields = 4\n",
            "line 4: clusters.a.max_fields: this setting belongs in another section",
        ),
        (
            CLUSTER + 'organisation = "units.csv"\n',
            "line 4: clusters.a.organisation: this setting does not belong in this section; move it above",
        ),
        (CLUSTER.replace("slurm", "sge"), "line 2: clusters.a.scheduler: Input should be 'slurm', 'pbs'"),
        ('\n[clusters.a]\nscheduler = "pbs"\n', "line 2: clusters.a.files: this setting is required"),
        (
            CLUSTER.replace('"x"', '{path = "x", timezone = "Mars"}'),
            "line 3: clusters.a.files[1].timezone: 'Mars'",
        ),
        (CLUSTER + "cores = four\n", "not valid TOML: Invalid value (at line 4"),
        (CLUSTER + CLUSTER, "a section or a setting may appear only once"),
        ("", "names no cluster"),
        pytest.param(
            CLUSTER + f"cores = {'[' * 2000}{']' * 2000}\n#\n", "line 4: the TOML is nested", id="lists"
        ),
        pytest.param(
            f"\na = {'{a = ' * 2000}1{'}' * 2000}\n" + CLUSTER, "line 2: the TOML is nested", id="tables"
        ),
        pytest.param(CLUSTER + f"cores = {'[' * 70}{']' * 70}", "line 4: the TOML is nested", id="70 lists"),
        pytest.param(f"[[rates]]\nfrom{'.a' * 2000} = 1\n", "line 2: the TOML is nested", id="dotted key"),
        pytest.param(CLUSTER + f"cores = {'9' * 5000}", "line 4: a number has too many digits", id="digits"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, expected):
    (tmp_path / "corehours.toml").write_text(text)
    outcome = command("run", "--site", tmp_path)
    assert outcome.code == 2
    assert str(tmp_path / "corehours.toml") in outcome.err and expected in outcome.err
    assert not (tmp_path / "warehouse").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_file_may_be_saved_by_windows(tmp_path, encoding):
    (tmp_path / "corehours.toml").write_bytes(f"# Génie\n{CLUSTER}".replace("\n", "\r\n").encode(encoding))
    outcome = command("status", "--site", tmp_path)
    assert (outcome.code, outcome.err) == (0, "")


@pytest.mark.parametrize(
    "arguments", [["run"], ["status"], ["usage"], ["sql", "SELECT 1"], ["verify"], ["ui"]]
)
def test_a_folder_that_is_no_site_says_how_to_make_one(tmp_path, arguments):
    outcome = command(*arguments, "--site", tmp_path)
    assert outcome.code == 2 and "corehours init" in outcome.err
    assert list(tmp_path.iterdir()) == []
