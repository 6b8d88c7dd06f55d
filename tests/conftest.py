import gc
import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ.pop("COREHOURS_SITE", None)
os.environ.pop("COREHOURS_DATABASE_URL", None)

# As the command does: with Dagster and Great Expectations loaded, each full collection is slow.
gc.set_threshold(200_000, 20, 20)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Whole-pipeline tests are the long ones. Started first, they leave no worker idle at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("cli", "pipelines", "engine", "store"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped in CI: {report.longrepr[-1]}"
    return report
