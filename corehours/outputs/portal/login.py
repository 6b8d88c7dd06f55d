"""Finds out who is asking: by the site's proxy, by OpenID Connect, or by the owner's one-time link."""

import hmac
import os
import secrets
import threading
from dataclasses import dataclass, field
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import OAuth
from flask import Blueprint, Flask, abort, current_app, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from joserfc.errors import JoseError

from corehours.core.errors import ConfigError
from corehours.core.settings.portal import Portal
from corehours.outputs.portal.published import PublishedSite
from corehours.outputs.portal.visit import Identity

PROXY_SECRET, OIDC_SECRET = "COREHOURS_PROXY_SECRET", "COREHOURS_OIDC_SECRET"
routes = Blueprint("login", __name__)


@dataclass
class Login:
    """How people log in is fixed at the start, so that a slip in the settings cannot open the portal."""

    settings: Portal
    is_on_socket: bool
    proxy_secret: str = ""
    # The token of the owner's link, until it is used.
    token: str | None = None
    client: Any = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_for_owner(self) -> bool:
        return not (self.settings.user_header or self.settings.oidc)


def set_up_login(app: Flask, settings: Portal, is_on_socket: bool) -> Login:
    login = app.extensions["login"] = Login(settings, is_on_socket, os.environ.get(PROXY_SECRET, ""))
    if settings.user_header and not (login.proxy_secret or is_on_socket):
        raise ConfigError(
            f"anyone on this machine could send {settings.user_header} and pass for another user; set "
            f"{PROXY_SECRET} and have the proxy send it as X-Proxy-Secret, or use --socket"
        )
    if settings.oidc:
        login.client = OAuth(app).register(
            "provider",
            client_id=settings.oidc.client_id,
            client_secret=os.environ.get(OIDC_SECRET),
            server_metadata_url=f"{settings.oidc.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": settings.oidc.scopes,
                "code_challenge_method": "S256",
                "default_timeout": 15,
            },
        )
    if login.is_for_owner:
        login.token = secrets.token_urlsafe(24)
    return login


def current_login() -> Login:
    login: Login = current_app.extensions["login"]
    return login


def is_same(given: str, secret: str | None) -> bool:
    return bool(secret) and hmac.compare_digest(given.encode(), (secret or "").encode())


def identify(published: PublishedSite) -> Identity | None:
    login, user = current_login(), session.get("user")
    if header := login.settings.user_header:
        is_from_proxy = login.is_on_socket or is_same(
            request.headers.get("X-Proxy-Secret", ""), login.proxy_secret
        )
        user = request.headers.get(header, "").encode("latin-1").decode(errors="replace").strip()
        # A repeated header arrives joined by commas. Apache sends (null) for a user who is not logged in.
        if not is_from_proxy or "," in user or user == "(null)":
            return None
    elif login.is_for_owner:
        if not session.get("is_owner"):
            return None
        if not user:
            return Identity(None, is_staff=True)
    settings = published.settings.portal
    if user and settings.user_domain and user.lower().endswith(f"@{settings.user_domain.lower()}"):
        user = user.rpartition("@")[0]
    if not user:
        return None
    return Identity(user, user in settings.staff, published.managed.get(user, frozenset()))


@routes.get("/login")
def log_in() -> ResponseReturnValue:
    login = current_login()
    if login.client:
        session["next"] = request.args.get("next", "")
        try:
            address = f"{(login.settings.url or '').rstrip('/')}/login/done"
            response: ResponseReturnValue = login.client.authorize_redirect(address)
        except requests.RequestException:
            abort(503, "The login service cannot be reached. Try again in a moment.")
        return response
    if not login.is_for_owner:
        return redirect(url_for("personal.home"))
    with login.lock:
        if is_same(request.args.get("token", ""), login.token):
            login.token, session["is_owner"] = None, True
    if not session.get("is_owner"):
        abort(401)
    return redirect(url_for("personal.home"))


@routes.get("/login/done")
def finish_login() -> ResponseReturnValue:
    login = current_login()
    if not login.settings.oidc:
        abort(404)
    try:
        token = login.client.authorize_access_token()
        # Without an ID token, nothing has tied this answer to the login that we began.
        claims = dict(token["userinfo"])
        if login.settings.oidc.user_claim not in claims:
            claims |= login.client.userinfo(token=token)
    except (AuthlibBaseError, JoseError, KeyError, requests.RequestException):
        abort(401, "The login did not succeed.")
    user = claims.get(login.settings.oidc.user_claim)
    if not isinstance(user, str) or not user:
        abort(
            401,
            f"The login service did not give the claim {login.settings.oidc.user_claim}. Please tell the "
            "centre.",
        )
    wanted = session.get("next", "")
    session.clear()
    session["user"] = user
    # Only a path within the portal is followed.
    is_own = wanted.startswith("/") and wanted.isprintable() and not wanted.startswith(("//", "/\\"))
    return redirect(request.script_root + (wanted if is_own else "/"))


@routes.post("/logout")
def log_out() -> ResponseReturnValue:
    session.clear()
    abort(401, "You have logged out.")


@routes.get("/look-as")
def look_as() -> ResponseReturnValue:
    """The owner can read every file anyway, and may want to see what others see."""
    if not session.get("is_owner"):
        abort(404)
    session["user"] = request.args.get("user", "").strip()
    return redirect(url_for("personal.home"))
