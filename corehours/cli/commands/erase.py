import sys
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app
from corehours.cli.output import say
from corehours.cli.progress import TerminalProgress
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.site import Site
from corehours.core.words import counted, listed

if TYPE_CHECKING:
    from corehours.outputs.privacy.erasure import ErasurePlan


@app.command()
def erase(
    user: Annotated[str, typer.Argument(metavar="USER", help="The login of the person to erase.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    closed_months: Annotated[
        bool, typer.Option("--closed-months", help="Also change the statements of closed months.")
    ] = False,
    with_account: Annotated[
        bool, typer.Option("--with-account", help="Also rename an account, queue or QOS that has this name.")
    ] = False,
    login_reused: Annotated[
        bool,
        typer.Option(
            "--login-reused",
            help="Erase nothing, but record that an erased login now belongs to someone else.",
        ),
    ] = False,
    site: options.SiteFolder = None,
) -> None:
    """Replace a person with a pseudonym permanently, and drop their free text. Every total stays the same."""
    from corehours.cli.summary import run_and_summarise
    from corehours.engine.workspace import RunOptions, Workspace, open_workspace
    from corehours.outputs.privacy import erasure
    from corehours.outputs.privacy.copies import clear_copies
    from corehours.store.erasures import load_erasures, save_erasures
    from corehours.store.views import require_published

    place, progress = Site.locate(site), TerminalProgress()
    require_published(place)
    with open_workspace(place, progress=progress):
        if login_reused:
            _give_login_back(place, user)
            return
        plan = erasure.plan_erasure(place, user, with_account, progress)
        _show(place, plan, closed_months)
        if not yes and not _is_confirmed():
            raise CorehoursError("nothing was erased. --yes erases without asking")
        save_erasures(place, replace(plan.erasures, unfinished="archive"))
        if closed_months:
            erasure.erase_from_closed_months(place, plan)
        again = Workspace(replace(place, is_erasing=True), RunOptions(verify=True), progress)
        try:
            run_and_summarise(again)
        finally:
            kept = clear_copies(place)
        if again.waiting.months or again.waiting.whole_steps:
            raise CorehoursError(
                "some tables still have the name, because they could not be rebuilt; correct the errors "
                "that `corehours status` shows, and erase again"
            )
        save_erasures(place, replace(load_erasures(place), unfinished=None))
    say(f"Erased {user}, who is now {listed(plan.pseudonyms)}.")
    if kept:
        say(f"Warning: data that others have built into {listed(kept)} may still have the name; delete it.")


def _is_confirmed() -> bool:
    say("This cannot be undone. Erase? [y/N]")
    return bool(sys.stdin) and sys.stdin.readline().strip().lower() in ("y", "yes")


def _show(site: Site, plan: "ErasurePlan", closed_months: bool) -> None:
    from corehours.outputs.registry import publishers

    copies = [one.name for one in publishers() if one.name != "mail" and one.target(site)]
    months = listed(plan.closed_months)
    say(f"Erasing {listed(plan.person.logins)} changes:")
    say(
        f"  - {counted(len(plan.files), 'file')} in the archive"
        + f": {listed(plan.files)}" * bool(plan.files)
    )
    say(f"  - {counted(plan.runs, 'run')} in the records and the tables, with their superseded files")
    if others := plan.person.other_holders:
        say(f"  - the runs of {listed(others)} under the login {plan.person.logins[0]} too")
    say("  - the report, Dagster's records and the record of sent mail")
    if copies:
        say(f"  - the published copies: {listed(copies)}")
    if months and closed_months:
        say(f"  - the statements of the closed months {months}")
    say("It leaves:")
    say("  - the input files, backups, and whatever was exported or sent")
    if months and not closed_months:
        say(f"  - the closed statements of {months}, which --closed-months would change too")
    for file in plan.own_files:
        say(f"  - your own {file}")
    if plan.person.shared_logins:
        say(f"  - the earlier login {listed(plan.person.shared_logins)}, which someone else had too")
    if plan.person.spared:
        say(f"  - the longer names {listed(plan.person.spared)}")
    if plan.kept_columns:
        say(
            f"  - everything except the name in the columns {listed(plan.kept_columns)}, which your "
            "settings use"
        )
    if plan.files_keeping_text:
        say(f"  - the free text in {listed(plan.files_keeping_text)}, whose plug-in cannot drop it")


def _give_login_back(site: Site, login: str) -> None:
    from corehours.core.months import month_of
    from corehours.store.erasures import load_erasures, save_erasures

    erasures = load_erasures(site)
    if not erasures.person(login):
        raise ConfigError(f"{login} is not an erased login, so --login-reused is not needed")
    if erasures.unfinished:
        raise ConfigError("an erasure is unfinished; use `corehours erase` for that user again first")
    save_erasures(site, erasures.with_login_in_use(login, month_of(time.time(), site.zone())))
    say(f"From now on, new jobs keep the name {login}.")
