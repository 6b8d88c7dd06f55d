"""Mail through a real SMTP server on loopback. A run is 100 core-hours."""

import email
import email.policy
import socket
import subprocess
import sys

import pytest
from aiosmtpd.controller import Controller

from corehours.core.settings.mail import mail_address
from corehours.outputs.mail.record import backup_mark
from tests.support.billing import RATE, Centre, at, run
from tests.support.jobs import JANUARY, Job, write_jobs
from tests.support.sites import build, command, csv_site


class Server:
    def __init__(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.messages, self.refused, self.victim, self.kill_at = [], set(), None, None
        self.most_at_once = 100
        self.config = f'[mail]\nhost = "127.0.0.1"\nport = {self.port}\nsender = "HPC <hpc@example.org>"\n'
        self.controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost")

    def kill(self, moment):
        if self.kill_at == (moment, len(self.messages)):
            self.kill_at = None
            self.victim.kill()

    async def handle_MAIL(self, server, session, envelope, address, options):
        session.count = getattr(session, "count", 0) + 1
        envelope.mail_from = address
        return "421 Too many messages" if session.count > self.most_at_once else "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.kill("between")
        if address in self.refused:
            return "450 Try later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.kill("before the answer")
        return "250 OK"

    def taken(self):
        found, self.messages = [(message["To"], message["Subject"]) for message in self.messages], []
        return found


@pytest.fixture
def server():
    found = Server()
    found.controller.start()
    yield found
    found.controller.stop()


def budget(account="lab", hours=100, contact='"ann@example.org"'):
    period = 'from = "2026-01"\nto = "2026-12"'
    return f'[[budgets]]\naccount = "{account}"\n{period}\ncore_hours = {hours}\ncontact = {contact}\n'


def night(centre):
    centre.build("budgets")
    return centre.command("mail")


def test_each_threshold_and_each_day_before_expiry_is_sent_once(tmp_path, server):
    centre = Centre(tmp_path, budget(hours=250) + server.config, [run(1)])
    subjects = []
    for change in (
        "",
        "run",
        "",
        "run",
        "top up",
        "run",
        "2026-12-05",
        "2026-12-06",
        "2026-12-25",
        "2027-01-02",
    ):
        if change == "run":
            centre.runs.append(run(len(centre.runs) + 1))
        elif change == "top up":
            centre.config = budget(hours=390) + server.config
        elif change:
            centre.now = at(change)
        assert night(centre).code == 0
        subjects.append(" ".join(subject for _, subject in server.taken()))
    used, ends = "lab has used {}% of its allocation in core-hours", "An allocation of lab ends on 2026-12-31"
    assert subjects == ["", used.format(80), "", used.format(120), "", used.format(102), ends, "", ends, ""]


def test_a_closed_statement_is_attached_and_names_stay_text(tmp_path, server):
    name = "=?utf-8?q?x=0D=0ABcc:_eve@example.org?=\nBcc: é"
    contacts = f'contacts = {{"{name.replace(chr(10), chr(92) + "n")}" = "ann@example.org"}}\n'
    centre = Centre(tmp_path, RATE + server.config + contacts, [run(1, account=name), run(2)])
    centre.close("2026-01")
    drafts = centre.command("mail", "--dry-run")
    assert drafts.code == 0 and len(list(tmp_path.glob("outbox/*.eml"))) == 1 and server.messages == []
    assert night(centre).code == 0
    (message,) = server.messages
    assert "Bcc" not in message and message["Subject"].endswith("é for 2026-01: 3.00 USD")
    statement = centre.command("statement", "--month", "2026-01", "--account", name, "--format", "html").out
    assert next(message.iter_attachments()).get_content() == statement


def test_a_refusal_delays_only_its_own_mail(tmp_path, server):
    centre = Centre(
        tmp_path, budget(contact='["ann@example.org", "bo@example.org"]') + server.config, [run(1)]
    )
    server.refused = {"ann@example.org"}
    outcome = night(centre)
    assert outcome.code == 1 and "450 Try later" in outcome.err
    server.refused = set()
    assert night(centre).code == 0
    assert [to for to, _ in server.taken()] == ["bo@example.org", "ann@example.org"]


def test_a_server_that_takes_two_messages_in_a_connection(tmp_path, server):
    addresses = [f"user{number}@example.org" for number in range(5)]
    centre = Centre(tmp_path, budget(contact=addresses) + server.config, [run(1)])
    server.most_at_once = 0
    assert "5 messages must wait" in night(centre).err
    server.most_at_once = 2
    assert night(centre).code == 0
    assert [to for to, _ in server.taken()] == addresses


def test_a_month_that_is_closed_again_after_a_restore_is_held(tmp_path, server):
    centre = Centre(tmp_path, RATE + server.config + 'contacts = {lab = "ann@example.org"}\n', [run(1)])
    centre.build()
    backup_mark(centre.site).parent.mkdir(parents=True)
    backup_mark(centre.site).touch()
    assert "may have been sent" not in night(centre).err
    centre.close("2026-01")
    assert "may have been sent" in night(centre).err and server.messages == []
    assert "Sent 1 message" in centre.command("mail", "--resend").err


@pytest.mark.deep
@pytest.mark.parametrize("moment", ["between", "before the answer"])
def test_a_kill_sends_nothing_twice(tmp_path, server, moment):
    addresses = [f"user{number}@example.org" for number in range(3)]
    centre = Centre(tmp_path, budget(contact=addresses) + server.config, [run(1)])
    centre.build("budgets")
    server.kill_at = moment, 1
    with subprocess.Popen(
        [sys.executable, "-m", "corehours.cli", "mail", "--site", tmp_path]
    ) as server.victim:
        assert server.victim.wait(60) == -9
    outcome = centre.command("mail")
    assert [to for to, _ in server.taken()] == addresses
    assert ("may have been sent" in outcome.err) == (moment != "between")


@pytest.mark.deep
def test_a_server_that_is_down_fails_nothing_and_a_restore_sends_nothing_again(tmp_path):
    server = Server()
    site = csv_site(tmp_path / "site", more=budget("ann-lab", 0.01) + server.config)
    write_jobs(site / "in" / "jobs.csv", Job(1, JANUARY))
    outcome = command("run", "--site", site)
    assert outcome.code == 0 and "1 message must wait for the next run" in outcome.err
    assert (site / "report" / "index.html").exists()
    assert command("backup", tmp_path / "before", "--site", site).code == 0
    server.controller.start()
    try:
        assert "Sent 1 message" in command("run", "--full", "--site", site).err
        assert command("backup", tmp_path / "after", "--site", site).code == 0
        for folder in (site, tmp_path / "before", tmp_path / "after"):
            build(folder)
            said = command("mail", "--site", folder).err
            assert ("may have been sent" in said) == (folder.name == "before")
        assert len(server.taken()) == 1
        assert "Sent 1 message" in command("mail", "--resend", "--site", tmp_path / "before").err
    finally:
        server.controller.stop()


def test_advice_goes_to_wasteful_users_once_a_month(tmp_path, server):
    more = f'{server.config}advice = true\nadvice_core_hours = 100\nuser_address = "{{user}}@example.org"\n'
    rows = [
        f"{user}{day},{user},sim,16,1,1,{f'2026-01-{day} 00:00,' * 2}2026-01-{day} 02:00,{cpu},completed"
        for user, cpu in (("ann", 7000), ("bo", 115000))
        for day in range(10, 30)
    ]
    header = "job_id,user_name,job_name,num_cores,max_mem_gb,num_hosts,"
    header += "submit_time,start_time,finish_time,cpu_seconds,state"
    (csv_site(tmp_path, more=more) / "in" / "jobs.csv").write_text("\n".join([header, *rows, ""]))
    build(tmp_path)
    assert [command("mail", "--site", tmp_path).code for _ in range(2)] == [0, 0]
    assert "not 16" in server.messages[0].get_content()
    assert server.taken() == [("ann@example.org", "The jobs of ann could ask for less")]


@pytest.mark.parametrize("text", ["", "ann", "ann@", "a@b\nBcc: c@d", "a@b, c@d", "a b@c", "<a@b> x"])
def test_what_is_no_address(text):
    with pytest.raises(ValueError, match="not a mail address"):
        mail_address(text)
