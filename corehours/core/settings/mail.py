"""The [mail] section."""

import re
from email.errors import HeaderParseError
from email.headerregistry import Address
from email.utils import parseaddr
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from corehours.core.settings.base import Section

PASSWORD_VARIABLE = "COREHOURS_SMTP_PASSWORD"


def mail_address(text: str) -> str:
    """Takes `ann@example.org` or `Ann <ann@example.org>`, and returns the first form."""
    named = re.fullmatch(r"[^<>@\r\n]*<(.*)>", text.strip())
    bare = (named[1] if named else text).strip().removeprefix("mailto:")
    try:
        if bare.isascii() and "=?" not in bare and Address(addr_spec=bare).addr_spec == bare:
            return bare
    # The parser has no error of its own for text that ends too early.
    except (ValueError, HeaderParseError, IndexError, AttributeError):
        pass
    raise ValueError(f"{text!r} is not a mail address; write one such as ann@example.org")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _sender(text: str) -> str:
    if parseaddr(text)[1] != mail_address(text):
        raise ValueError(f"put the name in {text!r} in double quotes")
    return text


def _pattern(text: str) -> str:
    if "{user}" not in text:
        raise ValueError('it needs {user}, as in "{user}@example.org"')
    mail_address(text.replace("{user}", "ann"))
    return text


Addresses = Annotated[tuple[Annotated[str, AfterValidator(mail_address)], ...], BeforeValidator(_listed)]


class Mail(Section):
    sender: Annotated[str, AfterValidator(_sender)] | None = None
    """The From address of the messages, such as `Research Computing <hpc@example.org>`."""
    host: str | None = Field(default=None, pattern=r"^[\w.:-]+$")
    """The host name of the SMTP server. Without it, no mail is sent."""
    port: int = Field(default=25, gt=0, lt=65536)
    """The port of the SMTP server."""
    security: Literal["none", "starttls", "tls"] = "none"
    """How the connection to the SMTP server is encrypted. corehours checks the server's certificate."""
    user: str | None = None
    """The user name for the SMTP server. The password comes from the environment variable
    COREHOURS_SMTP_PASSWORD."""
    dry_run: bool = False
    """If this is true, `corehours run` sends no mail, and writes the messages into the site's folder `outbox`
    instead."""
    thresholds: tuple[Annotated[float, Field(gt=0)], ...] = (75, 90, 100)
    """The contacts of an allocation get a notice when its usage reaches each of these percentages. The
    default is 75, 90 and 100."""
    expiry_days: tuple[PositiveInt, ...] = (30, 7)
    """The contacts of an allocation get a notice this many days before it ends. The default is 30 and 7."""
    statements: bool = True
    """Whether the contacts of an account get its statement when a month is closed."""
    contacts: dict[str, Addresses] = {}
    """The mail addresses for each account, in addition to the contacts in budgets and awards."""
    advice: bool = False
    """Whether users who request much more than they use get advice by mail, at most once a month."""
    advice_core_hours: NonNegativeFloat = 1000
    """A user gets advice by mail only if it would have saved at least this many core-hours."""
    user_address: Annotated[str, AfterValidator(_pattern)] | None = None
    """The pattern of users' mail addresses, such as `{user}@example.org`. It is used for users who have no
    address in the file of names."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.host or self.dry_run) and not self.sender:
            raise ValueError('it needs a sender, such as sender = "hpc@example.org"')
        if self.user and self.security == "none":
            raise ValueError('a login needs security = "starttls" or "tls", which protects the password')
        if self.advice and not self.user_address:
            raise ValueError('advice needs user_address, such as "{user}@example.org"')
        return self
