"""python -m benchmarks [--quick] [NAME...]: prints a Markdown table."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.harness import Result

_HEADER = (
    *("Work", "Wall s", "CPU s", "Peak MB", "Per CPU s"),
    *("Beside", "Its wall s", "Its MB", "Ours / its", "Ours / floor", "Target"),
)
# These take long, and run only when they are named.
_ON_REQUEST = ("hundred_million", "workers")


def _row(result: Result) -> tuple[str, ...]:
    ours, baseline = result.ours, result.baseline
    return (
        result.name,
        f"{ours.wall:.2f}",
        f"{ours.cpu:.2f}",
        f"{ours.peak_mb:,.0f}" if ours.peak_mb else "",
        f"{result.items / max(ours.cpu, 1e-9):,.0f}" if result.items else "",
        result.baseline_name,
        f"{baseline.wall:.2f}" if baseline else "",
        f"{baseline.peak_mb:,.0f}" if baseline and baseline.peak_mb else "",
        f"{ours.wall / baseline.wall:.2f}" if baseline else "",
        f"{ours.wall / result.floor.wall:.2f}" if result.floor else "",
        result.target,
    )


def main() -> None:
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--quick", action="store_true", help="small sizes, only to show that they still run")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    print("| " + " | ".join(_HEADER) + " |\n" + "|---" * len(_HEADER) + "|")
    for name in options.names or [name for name in known if name not in _ON_REQUEST]:
        with tempfile.TemporaryDirectory() as scratch:
            for result in importlib.import_module(f"benchmarks.bench_{name}").run(
                Path(scratch), options.quick
            ):
                print("| " + " | ".join(_row(result)) + " |", flush=True)


if __name__ == "__main__":
    main()
