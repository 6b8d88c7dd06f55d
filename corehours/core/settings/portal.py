"""The [portal] section."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from corehours.core.settings.base import Section

Users = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_URL = r"^https?://[^\s/?#]+(/[^\s?#]*)?$"


class Oidc(Section):
    issuer: str = Field(pattern=_URL)
    """The issuer URL of the identity provider. The portal reads `/.well-known/openid-configuration` under
    this URL."""
    client_id: str
    """The portal's client ID. The client secret comes from the environment variable COREHOURS_OIDC_SECRET."""
    user_claim: str
    """The claim that holds the user's login on the cluster. Choose a claim that users cannot edit."""
    scopes: str = "openid profile email"
    """The scopes that the portal requests from the identity provider."""


class Portal(Section):
    title: str | None = None
    """The title at the top of each page. The default is `billing.issuer`."""
    url: str | None = Field(default=None, pattern=_URL)
    """The URL at which people reach the portal. Login with OpenID Connect needs it. Its path is the default
    for `prefix`."""
    prefix: str | None = Field(default=None, pattern=r"^(/[\w.~-]+)*/?$")
    """The path under which a proxy serves the portal, such as `/usage`."""
    user_header: str | None = Field(default=None, pattern=r"^[A-Za-z0-9-]+$")
    """The HTTP header in which your proxy gives the name of the logged-in user, such as
    `X-Forwarded-User`."""
    oidc: Oidc | None = None
    """The settings for login with OpenID Connect."""
    user_domain: str | None = None
    """The domain of your users' addresses, such as `example.org`. The portal then treats the login or contact
    `ann@example.org` as the user `ann`."""
    staff: Users = ()
    """The users who may see everything."""
    managers: dict[str, Users] = {}
    """The users who manage each account or unit of the organisation."""
    query_seconds: PositiveFloat = 10
    """The time limit for the queries of one page, in seconds."""
    max_rows: PositiveInt = 100_000
    """The largest number of rows that one answer may have."""

    @property
    def path_prefix(self) -> str:
        return (urlsplit(self.url or "").path if self.prefix is None else self.prefix).rstrip("/")

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if self.oidc and self.user_header:
            raise ValueError("it has both oidc and user_header; keep one way of logging in")
        if self.oidc and not self.url:
            raise ValueError(
                'oidc needs the portal\'s own address, as in url = "https://hpc.example.org/usage"'
            )
        return self
