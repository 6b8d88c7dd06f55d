"""Every Slurm reader under random damage, in chunks of any size, and on a file that grows."""

import gzip
import random

import pytest

from corehours.core.errors import InputError
from corehours.readers.driver import file_source, read_batches
from corehours.readers.registry import recognise
from tests.support.fuzzing import mutated
from tests.support.reading import outcome, read_in_chunks, read_on_two_nights
from tests.support.slurm import ALDER, REFERENCE, SLURM, ZONE

DIALECTS = ("all_X_D", "short_D_trailing", "short_comma", "short_fixed", "headerless_hcs", "headerless_xdmod")
LOGS = [REFERENCE, *(SLURM / f"full_{name}.txt" for name in DIALECTS), SLURM / "jobcomp.txt"]
LOGS.append(ALDER / "sacctmgr" / "events.txt")
OTHERS = [
    SLURM / "full.json.gz",
    SLURM / "v24.11" / "full.json.gz",
    ALDER / "scontrol" / "node_1762074315.txt",
]
SEEDS = 5


def name_of(path):
    return str(path.relative_to(path.parents[1]))


def counted(reader, path, **options):
    try:
        return outcome(batch for batch, _ in read_batches(reader, file_source(path, ZONE), **options))
    except InputError as refusal:
        return str(refusal)


@pytest.mark.parametrize("path", LOGS + OTHERS, ids=name_of)
@pytest.mark.deep
def test_damage_loses_no_record_and_raises_nothing(path, tmp_path):
    reader, target = recognise(file_source(path)), tmp_path / "damaged"
    data = gzip.decompress(path.read_bytes())[:200_000] if path.suffix == ".gz" else path.read_bytes()
    kept = 0
    for seed in range(SEEDS):
        target.write_bytes(mutated(data, seed, (3, 30)[seed % 2], spare_start=False))
        whole = counted(reader, target)
        assert counted(reader, target, chunk_bytes=len(data) // 3) == whole, seed
        if not isinstance(whole, str):
            rows, rejected, counts = whole
            assert counts.total() - counts["records"] + len(rejected) == counts["records"]
            kept += len(rows)
    assert kept


@pytest.mark.parametrize("path", LOGS, ids=name_of)
def test_chunks_and_nights_change_nothing(path, tmp_path):
    data = path.read_bytes()
    whole = read_in_chunks(path, 2**20, ZONE)
    assert read_in_chunks(path, 50 if path == REFERENCE else 2500, ZONE) == whole
    within_a_name = data.find(b"synth\n") + 6
    for cut in (within_a_name, within_a_name + 30, *random.Random(1).sample(range(len(data)), 2)):
        assert read_on_two_nights(path, cut, tmp_path, ZONE) == whole, cut
