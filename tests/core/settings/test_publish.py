from corehours.core.settings.publish import Publish


def test_sites_in_one_dagster_do_not_share_the_variable(monkeypatch):
    monkeypatch.setenv("COREHOURS_DATABASE_URL", "alone.sqlite")
    monkeypatch.setenv("COREHOURS_DATABASE_URL_HPC_SOUTH", "south.sqlite")
    setting = Publish(url="own.sqlite")
    urls = [setting.effective_url(prefix) for prefix in ((), ("north",), ("hpc", "south"))]
    assert urls == ["alone.sqlite", "own.sqlite", "south.sqlite"]
