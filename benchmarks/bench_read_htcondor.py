"""Reading HTCondor's history, beside a loop in Python. The file is the demo's real ads under new numbers."""

import re
from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from itertools import cycle
from pathlib import Path

from benchmarks.harness import Result, measure
from benchmarks.reading import flat_memory, read_alone, warm_up


def _ads(count: int) -> Iterator[str]:
    spool = files("corehours.cli.demo") / "captures" / "larch" / "spool"
    history = "".join((spool / name).read_text("utf-8") for name in ("history.20261228T205231", "history"))
    ads = re.findall(r"(?ms).*?^\*\*\*.*?\n", history)
    patterns = [re.sub(r"(ClusterId = |\.org#)\d+", r"\1<job>", ad) for ad in ads]
    for job, ad in zip(range(1, count + 1), cycle(patterns)):
        # The times differ in their last three digits, and each job gets a thousand seconds of its own.
        ad = ad.replace("<job>", str(job)).replace("1798512", str(1_767_226 + job % 30_000))
        yield ad.replace("hcann", f"user{job % 500}").replace("slot1_", f"slot{job % 2000}_")


def _dictionaries(path: Path) -> None:
    """Only splits: it converts and checks nothing."""
    with path.open(encoding="utf-8") as file:
        ad = {}
        for line in file:
            if line.startswith("***"):
                ad = {}
            else:
                name, _, value = line.partition(" = ")
                ad[name.lower()] = value


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    count, path = 3000 if quick else 60_000, scratch / "history"
    with path.open("w", encoding="utf-8") as file:
        file.writelines(_ads(count))
    warm_up()
    ours, baseline = measure(partial(read_alone, path)), measure(partial(_dictionaries, path))
    yield Result("read HTCondor history", ours, count, "a dict for each ad", baseline, "15,000 ads/s")
    if not quick:
        yield flat_memory("HTCondor history", path, count)
