from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app
from corehours.cli.output import Format, print_records, print_text
from corehours.cli.progress import working
from corehours.core.cells import printable
from corehours.core.site import Site


@app.command()
@working("Looking for the job")
def job(
    identifier: Annotated[
        str,
        typer.Argument(metavar="ID", help="A job such as 19 or 19.server, a task such as 19_3, or a run_id."),
    ],
    site: options.BuiltSite = None,
    cluster: options.Cluster = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show all that is known of one job: runs, efficiency, advice, promises, cost and charges.

    With --format csv or json, it prints the job's rows from several tables. The column `table` says which
    table each row is from.
    """
    from corehours.outputs.report.job import find_job
    from corehours.outputs.report.job_text import describe_job

    details = find_job(Site.locate(site), identifier, cluster)
    if output == Format.table:
        for heading, lines in describe_job(details):
            width = max((len(label) for label, _ in lines), default=0)
            shown = [heading, *(f"  {label:<{width}}  {text}" for label, text in lines)]
            print_text("\n".join(map(printable, shown)) + "\n")
    else:
        records = [{"table": table, **row} for table, rows in details.records.items() for row in rows]
        print_records(list(dict.fromkeys(name for row in records for name in row)), records, output)
