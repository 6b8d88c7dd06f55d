"""TRESBillingWeights as Slurm's _tres_weight_item reads them. scontrol prints them as they were typed."""

import json

import pytest


@pytest.mark.parametrize(
    ("typed", "weights"),
    [
        *(
            (f"Mem={text}", {"mem": 0.25 / 1024})
            for text in ("0.25G", "0.25GB", ".25gb", "0.25GiB", "2.5e-1G")
        ),
        ("Mem=2M", {"mem": 2}),
        ("Mem=2KB", {"mem": 2}),
        ("Mem=1TB", {"mem": 2**-20}),
        ("BB/datawarp=1GB", {"bb/datawarp": 2**-10}),
        ("GRES/gpu:a100=2,License/vcs@db=1K,", {"gres/gpu:a100": 2, "license/vcs@db": 2**-10}),
        ('"CPU=1.0,Mem=1"', {"cpu": 1, "mem": 1}),
    ],
)
def test_weights_of_one_unit(reading, typed, weights):
    found = reading(f"PartitionName=batch\n   TotalCPUs=64\n   TRESBillingWeights={typed}\n")
    (settings,) = found.table("share_setting_records")["settings"].to_pylist()
    items = (item.split("=") for item in json.loads(settings)["billing_weights.batch"].split(","))
    assert {name: float(weight) for name, weight in items} == weights
