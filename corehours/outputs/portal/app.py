"""The portal as a WSGI application: its routes, and what happens before and after each request."""

import hashlib
import secrets
import time
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import duckdb
from flask import (
    Flask,
    Response,
    abort,
    current_app,
    g,
    jsonify,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, Unauthorized
from werkzeug.routing import RequestRedirect

from corehours.core import words
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.months import local_time
from corehours.outputs.portal import api, coldfront, login
from corehours.outputs.portal.page import as_sentence
from corehours.outputs.portal.pages import accounts, explorer, jobs, personal, staff
from corehours.outputs.portal.published import PublishedSite, SiteWatcher
from corehours.outputs.portal.visit import Identity, Visit

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_OPEN = ("static", "login.log_in", "login.finish_login", "login.log_out")
_MESSAGES = {
    401: ("Not logged in", "Log in to see this page."),
    404: ("Not found", "There is no such page, or it is not yours to see."),
    405: ("Not allowed", "Nothing can be changed through the portal."),
    500: ("Something went wrong", "The portal's log has the cause. Please tell the centre."),
}
_STALE_SECONDS = 48 * 3600
_STAFF_PAGES = {
    "staff.clusters": "Clusters",
    "staff.queues": "Queues",
    "staff.resources": "GPUs and licences",
    "staff.reservations": "Reservations",
    "staff.shares": "Shares",
    "staff.cost": "Cloud cost",
    "staff.users": "Users",
    "staff.health": "Health",
}


def create_app(root: Path, is_on_socket: bool = False) -> Flask:
    watcher = SiteWatcher(root)
    settings = watcher.current().settings.portal
    app = Flask(__name__)
    app.config.update(
        # Nothing is written to the site, so a restart ends all sessions.
        SECRET_KEY=secrets.token_bytes(32),
        # Cookies do not tell ports apart, and one machine may serve several sites.
        SESSION_COOKIE_NAME=f"corehours-{hashlib.sha256(bytes(root)).hexdigest()[:8]}",
        SESSION_COOKIE_PATH=settings.path_prefix or "/",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=(settings.url or "").startswith("https:"),
        PERMANENT_SESSION_LIFETIME=timedelta(hours=12),
    )
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.extensions["watcher"] = watcher
    login.set_up_login(app, settings, is_on_socket)
    for module in (login, personal, accounts, jobs, explorer, staff, api, coldfront):
        app.register_blueprint(module.routes)
    app.before_request(_begin)
    app.after_request(_with_headers)
    app.teardown_request(_end)
    app.context_processor(_frame)
    app.register_error_handler(Exception, _refusal)
    return app


def _begin() -> ResponseReturnValue | None:
    if request.endpoint in _OPEN:
        return None
    if isinstance(request.routing_exception, RequestRedirect):
        # Behind a proxy, the scheme and host that we see are not those that the browser knows.
        return redirect(urlsplit(request.routing_exception.new_url)._replace(scheme="", netloc="").geturl())
    try:
        published = current_app.extensions["watcher"].current()
    except CorehoursError as error:
        current_app.logger.error("%s", error)
        abort(503, "The site's settings or tables cannot be read just now. The portal's log has the cause.")
    if request.blueprint == "coldfront":
        if not coldfront.has_secret((request.view_args or {})["secret"]):
            abort(404)
        identity: Identity | None = Identity(None, is_staff=True)
    else:
        identity = login.identify(published)
    if identity is None:
        if login.current_login().client and not _wants_json():
            return redirect(url_for("login.log_in", next=request.full_path.removesuffix("?")))
        abort(401)
    if any(
        "\0" in text for text in (request.path, *(one for own in request.args.listvalues() for one in own))
    ):
        abort(400, "The address holds a NUL character.")
    g.visit = Visit(published, identity)
    return None


def _end(_: BaseException | None) -> None:
    if "visit" in g:
        g.visit.close()


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "private, no-store"
    return response


def _wants_json() -> bool:
    return request.path.startswith(("/api/", "/xdmod/"))


def _refusal(error: Exception) -> ResponseReturnValue:
    code, text = 500, None
    if isinstance(error, HTTPException):
        code = error.code or 500
        text = None if error.description == type(error).description else error.description
    elif isinstance(error, ConfigError):
        code, text = 400, as_sentence(error)
    elif (
        isinstance(error, duckdb.Error)
        and "visit" in g
        and (g.visit.is_late or isinstance(error, duckdb.OutOfMemoryException))
    ):
        limit = words.duration(g.visit.settings.portal.query_seconds)
        code = 503
        text = f"This takes more than the portal allows, which is {limit}. Choose a shorter period."
    elif isinstance(error, CorehoursError):
        # Its message may name files or other people.
        current_app.logger.error("%s", error)
        code, text = 503, "The tables are not ready for this. Try again after the next nightly run."
    else:
        current_app.logger.error("%s failed", request.endpoint, exc_info=error)
    title, usual = _MESSAGES.get(code, ("That cannot be answered", "The request is not understood."))
    if isinstance(error, Unauthorized) and login.current_login().is_for_owner:
        usual = "Open the link that `corehours portal` printed. It works once; a restart gives another."
    if _wants_json():
        return jsonify(error=text or usual), code
    may_log_in = code == 401 and bool(login.current_login().client)
    return render_template(
        "refusal.html", title=title, text=text or usual.replace("`", ""), may_log_in=may_log_in
    ), code


def _frame() -> dict[str, Any]:
    """What every page has around its content."""
    if "visit" not in g or request.blueprint == "coldfront":
        return {"site_title": "Research computing"}
    published, identity = g.visit.published, g.visit.identity
    pages = {"personal.home": "Your usage"} if identity.user else {}
    pages |= {"jobs.search": "Jobs", "explorer.explore": "Explore"}
    pages |= {"accounts.accounts": "Accounts"} if identity.is_staff or identity.accounts else {}
    clusters = published.catalogue.notes["clusters"]
    reach = {name: local_time(now, published.zone) for name, now in published.nows.items()}
    retired = {name for name, cluster in published.settings.clusters.items() if cluster.retired}
    ends = (
        sorted(moment for name, moment in reach.items() if name not in retired) or sorted(reach.values())[-1:]
    )
    return {
        "site_title": published.settings.portal.title
        or published.settings.billing.issuer
        or "Research computing",
        "navigation": pages | (_STAFF_PAGES if identity.is_staff else {}),
        "who": published.names.label(identity.user) if identity.user else "The site's owner",
        "is_owner": bool(session.get("is_owner")),
        "suggestions": _suggestions(published) if session.get("is_owner") else [],
        "may_log_out": bool(login.current_login().client),
        "reach": {name: f"{words.day(moment)}, {moment:%H:%M}" for name, moment in reach.items()},
        "age": _age(ends),
        "is_stale": bool(ends and time.time() - ends[0].timestamp() > _STALE_SECONDS),
        "zone": published.zone,
        "synthetic": [name for name, facts in clusters.items() if facts["synthetic"]],
    }


def _age(ends: list[datetime]) -> str:
    if not ends:
        return "No records have been read."
    if ends[-1] - ends[0] > timedelta(1):
        return f"The clusters' records end between {words.day(ends[0])} and {words.day(ends[-1])}."
    return f"The records end on {words.day(ends[0])}, {ends[0]:%H:%M}."


def _suggestions(published: PublishedSite) -> list[tuple[str, str]]:
    """Someone of each role, for the owner to look as."""
    staff = published.settings.portal.staff
    leaders = [name for name in sorted(published.managed) if name not in staff]
    users = [name for name in published.busiest_users if name not in (*staff, *leaders)]
    return [
        *(("a user", name) for name in users[:1]),
        *(("a leader", name) for name in leaders[:1]),
        ("staff", ""),
    ]
