"""The jobs. The months that changed are known only after `ingest`, so `derive` is a run of its own."""

from typing import Any

import dagster as dg

from corehours.assets import inputs, warehouse

_INPUTS = dg.AssetSelection.groups(inputs.GROUP)
DERIVED = dg.AssetSelection.all() - _INPUTS


def _job(name: str, selection: dg.AssetSelection, description: str) -> Any:
    # The UI has every event, so the console needs only the warnings.
    quiet = {"loggers": {"console": {"config": {"log_level": "WARNING"}}}}
    return dg.define_asset_job(name, selection, config=quiet, description=description)


INGEST = _job("ingest", _INPUTS, "Archive, read and validate what is new.")
DERIVE = _job("derive", DERIVED, "Build the tables of some months, and publish them.")
PUBLISH = _job("publish", dg.AssetSelection.groups(warehouse.GROUP), "Publish what is built, and pass it on.")

# A run has a fixed cost, so a few clean months between two stale ones do not split it.
BRIDGED_MONTHS = 3
