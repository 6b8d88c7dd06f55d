"""Sends the mail that is due, each letter at most once, or writes it to files."""

import os
import smtplib
import ssl
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from corehours.core.files import output_file
from corehours.core.settings.mail import PASSWORD_VARIABLE, Mail, mail_address
from corehours.core.site import Site
from corehours.core.words import counted
from corehours.outputs.mail.letters import Letter, letters_due
from corehours.outputs.mail.message import compose
from corehours.outputs.mail.record import (
    SENT,
    UNCONFIRMED,
    MailRecord,
    backup_mark,
    month_of_restore,
    name_of,
    note_restore,
)
from corehours.store.lock import writing
from corehours.store.views import require_published

_TIMEOUT_SECONDS = 30
WAITING, WRITTEN = "waiting", "written"


@dataclass
class Delivery:
    # Each letter that had not been sent before, with its state now.
    letters: list[tuple[Letter, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def count(self, state: str) -> int:
        return sum(own == state for _, own in self.letters)


def _unsent(site: Site, record: MailRecord, delivery: Delivery) -> dict[str, tuple[Letter, str | None]]:
    due = {
        name_of(letter): letter
        for letter in letters_due(site, require_published(site), delivery.warnings.append)
    }
    states = {name: (letter, record.state_of(letter)) for name, letter in due.items()}
    return {name: (letter, state) for name, (letter, state) in states.items() if state != SENT}


def write_drafts(site: Site, folder: Path, resend: bool = False) -> Delivery:
    """A dry run. The record stays as it is."""
    delivery = Delivery()
    for name, (letter, state) in _unsent(site, MailRecord(site), delivery).items():
        if state is None or resend:
            with output_file(folder / f"{name}.eml") as file:
                file.write(compose(letter, name, site.settings).as_bytes())
            state = WRITTEN
        delivery.letters.append((letter, state))
    return delivery


def send_mail(site: Site, resend: bool = False) -> Delivery:
    """With `resend`, it also sends the letters of which it is not known whether they went out."""
    delivery = Delivery()
    with writing(site):
        record = MailRecord(site)
        unsent = _unsent(site, record, delivery).values()
        states = {name_of(letter): WAITING if resend else state or WAITING for letter, state in unsent}
        is_just_restored, restored_in = backup_mark(site).exists(), month_of_restore(site)
        for letter, state in unsent:
            # The site that the backup was made of may have sent it, and closed its month, after that.
            is_doubtful = is_just_restored or (letter.month and letter.month < restored_in)
            if is_doubtful and state is None and not resend:
                record.note(letter, UNCONFIRMED)
                states[name_of(letter)] = UNCONFIRMED
        if is_just_restored:
            note_restore(site)
        waiting = [letter for letter, _ in unsent if states[name_of(letter)] == WAITING]
        while waiting:
            waiting = _send_in_one_connection(site, waiting, record, states, delivery.warnings)
    delivery.letters = [(letter, states[name_of(letter)]) for letter, _ in unsent]
    if doubtful := delivery.count(UNCONFIRMED):
        delivery.warnings.append(
            f"{counted(doubtful, 'message')} may have been sent before a crash or a restore, and will not be "
            "sent again unless you use `corehours mail --resend`. If that mail arrived, no action is needed"
        )
    return delivery


def _send_in_one_connection(
    site: Site, letters: list[Letter], record: MailRecord, states: dict[str, str], warnings: list[str]
) -> list[Letter]:
    """Returns the letters that are worth another connection."""
    settings, queue = site.settings.mail, deque(letters)
    try:
        with _connected(settings) as server:
            while queue:
                if refusal := _send(server, site, queue[0], record, states):
                    warnings.append(
                        f"the mail to {queue[0].recipient} must wait for the next run, because the server "
                        f"answered {refusal}. If this goes on, check the address"
                    )
                queue.popleft()
    # smtplib's errors are of this kind too. It cannot encode a password that is not ASCII.
    except (OSError, UnicodeError) as error:
        left = [letter for letter in queue if states[name_of(letter)] == WAITING]
        # Many servers take only so many messages in one connection.
        if len(left) < len(letters):
            return left
        if left:
            cause = (
                _reply(error.smtp_code, error.smtp_error)
                if isinstance(error, smtplib.SMTPResponseException)
                else error
            )
            address = f"{settings.host}:{settings.port}"
            warnings.append(
                f"{counted(len(left), 'message')} must wait for the next run: {address}: {cause}. If this "
                "goes on, check [mail] in corehours.toml"
            )
    return []


@contextmanager
def _connected(settings: Mail) -> Iterator[smtplib.SMTP]:
    if settings.user and PASSWORD_VARIABLE not in os.environ:
        raise smtplib.SMTPException(f"the variable {PASSWORD_VARIABLE} is not set")
    host = settings.host or ""
    port = settings.port
    domain = mail_address(settings.sender or "").rpartition("@")[2]
    if settings.security == "tls":
        context = ssl.create_default_context()
        server: smtplib.SMTP = smtplib.SMTP_SSL(host, port, domain, timeout=_TIMEOUT_SECONDS, context=context)
    else:
        server = smtplib.SMTP(host, port, domain, timeout=_TIMEOUT_SECONDS)
    with closing(server):
        if settings.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        if settings.user:
            server.login(settings.user, os.environ[PASSWORD_VARIABLE])
        server.ehlo_or_helo_if_needed()
        yield server
        with suppress(OSError):
            server.quit()


def _send(
    server: smtplib.SMTP, site: Site, letter: Letter, record: MailRecord, states: dict[str, str]
) -> str | None:
    """Returns the server's answer if it refuses the letter."""
    name = name_of(letter)
    content = compose(letter, name, site.settings).as_bytes()
    text: bytes | str
    code, text = server.mail(mail_address(site.settings.mail.sender or ""))
    if code != 250:
        raise smtplib.SMTPResponseException(code, text)
    code, text = server.rcpt(letter.recipient)
    if code in (250, 251):
        # From here until the server answers, a crash leaves it unknown whether the letter arrived.
        record.note(letter, UNCONFIRMED)
        states[name] = UNCONFIRMED
        try:
            code, text = server.data(content)
        except smtplib.SMTPDataError as error:
            code, text = error.smtp_code, error.smtp_error
        if code == 250:
            record.note(letter, SENT)
            states[name] = SENT
            return None
        record.forget(letter)
        states[name] = WAITING
    server.rset()
    return _reply(code, text)


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
