import pytest

from corehours.accounting.cost.hcs_config import load_config
from corehours.core.errors import ConfigError
from tests.support.sites import command, csv_site


def chain(link, count):
    """Anchors a0, a1 and so on, each of which refers to the one before it as `link` does to `*`."""
    links = [f"  a{n}: &a{n} {link.replace('*', f'*a{n - 1}')}" for n in range(1, count)]
    return "\n".join(["ComputeClusterModel:", "  a0: &a0 {k: v}", *links])


MISTAKES = {
    "lists": ("version: 1\nJobs: " + "[" * 2000 + "]" * 2000, "line 2: the YAML is nested more than 64 deep"),
    "maps": ("Jobs: " + "{a: " * 2000 + "}" * 2000, "line 1: the YAML is nested"),
    "dashes": ("Jobs:\n" + "- " * 2000 + "x", "line 2: the YAML is nested"),
    "indents": ("".join(" " * n + "a:\n" for n in range(500)), "line 65: the YAML is nested"),
    "deep by aliases": (chain("[*]", 2000), "line 64: the YAML is nested"),
    "wide by aliases": (chain("[*, *, *, *, *, *, *, *, *, *]", 12), "line 7: the aliases expand to more"),
    "merge keys": (chain("{<<: [*, *, *, *, *, *, *, *, *, *]}", 12), "line 7: the aliases expand to more"),
    "long text": (f"a: &a {'x' * 60_000}\nb: *a\nc: *a", "line 3: the aliases expand to more"),
    "circle": ("version: 1\nJobs: &j {QueueRegExps: *j}", "line 2: the alias *j refers to no value"),
    "date": ("\nversion: 2026-02-30", "line 2: '2026-02-30' is no valid timestamp"),
    "tag": ("version: !!bool maybe", "line 1: 'maybe' is no valid bool"),
    "control character": ("version: 1\n\x07", "line 2: not valid YAML"),
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.values(), ids=MISTAKES)
def test_yaml_past_a_limit_or_with_a_bad_value_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "config.yml").write_text(text)
    with pytest.raises(ConfigError) as caught:
        load_config(tmp_path / "config.yml")
    assert f"config.yml, {message}" in str(caught.value)


def test_ordinary_aliases_are_read(tmp_path):
    (tmp_path / "config.yml").write_text("Jobs:\n  QueueRegExps: &names [a, b]\n  ProjectRegExps: *names\n")
    assert load_config(tmp_path / "config.yml").Jobs.ProjectRegExps == ("a", "b")


def test_run_names_a_deeply_nested_config(tmp_path):
    site = csv_site(tmp_path, more='[scenarios.cloud]\nhcs_config = "config.yml"')
    (site / "config.yml").write_text(MISTAKES["lists"][0])
    outcome = command("run", "--site", site)
    assert outcome.code and "config.yml, line 2: the YAML is nested" in outcome.err
