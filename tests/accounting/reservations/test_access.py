import pytest

from corehours.accounting.reservations.access import Applicant, decide
from corehours.readers.pbs.rstat import ReservationDump
from tests.support.reservations import PBS, Followed, answers, batches_of


def test_all_real_submissions(tmp_path):
    followed = Followed(batches_of(ReservationDump, PBS / "access-rstat-f.txt.gz"), tmp_path)
    by_id = {row["reservation_id"]: row for row in followed.reservations}
    cases = answers("access-truth-table.tsv.gz")
    assert len(cases) == 540
    for case in cases:
        applicant = Applicant(case["user"], case["submit_host"], case["user_groups"].split(","))
        assert decide(by_id[case["resv_id"]], applicant).allowed is (case["accepted"] == "yes"), case


@pytest.mark.parametrize(
    ("method", "lists", "allowed", "rule"),
    [
        ("most_specific", {"users": "ann,-ann"}, False, "users: -ann denies"),
        ("most_specific", {"users": "ann@login1"}, None, "users: ann@login1 may decide; give --host"),
        ("most_specific", {"users": "bob@login1,+"}, True, "users: + allows"),
        ("most_specific", {"users": "bob", "groups": "chip"}, False, "users: no entry matches"),
        ("most_specific", {"users": "ann", "groups": "chip"}, None, "groups: chip may decide; give --groups"),
        ("membership", {"users": "-bob"}, True, "users: no entry denies"),
        ("membership", {"users": "ann,-ann"}, False, "users: -ann denies"),
        ("membership", {"users": "bob"}, False, "users: no entry matches"),
        ("membership", {"users": "ann", "accounts": "rtl"}, None, "accounts: rtl decides; give --account"),
        (None, {}, None, "no record gives its access lists"),
    ],
)
def test_the_rule_is_named_and_nothing_is_guessed(method, lists, allowed, rule):
    reservation = {"access_method": method} | {f"authorized_{name}": text for name, text in lists.items()}
    assert decide(reservation, Applicant("ann")) == (allowed, rule)
