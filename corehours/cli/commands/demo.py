from pathlib import Path
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, local_path
from corehours.cli.output import Format, print_rows, say
from corehours.cli.progress import TerminalProgress, working
from corehours.core.site import Site

_SUGGESTIONS = (
    "usage --by cluster,account",
    "usage --resource gpu --cluster synthetic",
    "usage --resource license",
    "cost --cluster synthetic",
    "replay --cluster synthetic --cores +25%",
    "statement --month 2026-10",
    "fairshare --cluster birch --explain geerin",
    "job 8 --cluster birch",
    "reservations --kind standing",
    'sql "SELECT state, count(*) FROM job_runs GROUP BY 1"',
    "ui",
)


@app.command()
def demo(
    folder: Annotated[
        Path,
        typer.Argument(metavar="[DIR]", callback=local_path, help="The folder in which the site is created."),
    ] = Path("demo"),
    output: options.OutputFormat = Format.table,
) -> None:
    """Build a sample site from real scheduler output and a synthetic cluster, and run it."""
    import shlex
    import shutil
    import sys

    from corehours.accounting.metrics.definitions import DEFAULT_METRICS
    from corehours.accounting.metrics.query import Question, ask
    from corehours.accounting.metrics.viewer import EVERYONE, ViewerTables
    from corehours.cli.demo.sample_site import write_sample_site
    from corehours.cli.summary import run_and_summarise
    from corehours.engine.workspace import open_workspace

    site = Site.locate(folder)
    with working("Writing the sample files"):
        write_sample_site(site.root)
    say(f"Running the sample site in {folder}. One cluster is synthetic; the others are real output.")
    with open_workspace(site, progress=TerminalProgress()) as workspace:
        code = run_and_summarise(workspace)
    say("")
    with ViewerTables(site, EVERYONE) as tables:
        answer = ask(tables, Question(DEFAULT_METRICS, ["cluster"]))
        print_rows(answer.columns, answer.rows, output)
    # Other programs get the table alone.
    tell = print if output == Format.table else say
    tell(f"\nThe tables are in {folder / 'warehouse' / 'corehours.duckdb'}")
    if (report := folder / "report" / "index.html").exists():
        tell(f"The report is {report}")
    program = (
        "corehours" if shutil.which("corehours") or sys.argv[0].endswith(".py") else shlex.quote(sys.argv[0])
    )
    tell("\nTry next:")
    for suggestion in _SUGGESTIONS:
        tell(f"  {program} {suggestion} --site {shlex.quote(str(folder))}")
    tell(
        "\nTo look at it in a browser as a user, a group leader or staff, start the portal and open its link:"
    )
    tell(f"  {program} portal --site {shlex.quote(str(folder))}")
    raise typer.Exit(code)
