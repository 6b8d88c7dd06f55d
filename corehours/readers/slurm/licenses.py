"""scontrol show licenses, in blocks, with -o or with --json."""

import re

from corehours.core.amounts import Amount, amounts_text
from corehours.readers.base import Batch, as_columns
from corehours.readers.keyvalue import blocks
from corehours.readers.slurm import json_rows
from corehours.readers.slurm.commands import BEFORE_NAME, ERRORS
from corehours.readers.slurm.json_listings import LAST_LINE, Row, is_json, listing_name, snapshot_rows
from corehours.readers.slurm.splitting import first_lines, is_no_record
from corehours.readers.snapshots import Lines, Snapshot, SnapshotReader

_OPENING = re.compile(r"LicenseName=\S")
_POOL = re.compile(r"LicenseName=(?P<LicenseName>[^\s=]+)\s+Total=(?P<Total>[0-9]{1,10})\s+Used=")
_NONE = re.compile(r"No licenses configured\b.*")


class Licenses(SnapshotReader):
    format = "slurm_licenses"
    scheduler = "slurm"
    errors = ERRORS
    prints_all_or_nothing = True
    opening = _OPENING
    closing = re.compile(r"\sUsed=")
    last_line = re.compile(f"{_NONE.pattern}|{LAST_LINE}")
    selection = re.compile(rf"(?i)\bshow +lic[a-z]*{BEFORE_NAME}[a-z0-9]")

    @classmethod
    def recognises(cls, head: str) -> bool:
        if listing_name(head) == "licenses":
            return True
        return any(_OPENING.match(line) or _NONE.match(line) for line in first_lines(head, 5))

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        lines = [(number, text) for number, text in snapshot.lines if text.strip() and not is_no_record(text)]
        rejected, taken = len(batch.rejected), snapshot.taken
        if is_json(lines):
            listed, taken = snapshot_rows(snapshot, "licenses", json_rows.licenses, batch)
        else:
            listed = _text_licenses(lines)
        pools = []
        for line, pool in listed or ():
            if pool.get("LicenseName") and re.fullmatch("[0-9]{1,10}", pool.get("Total", "")):
                pools.append(Amount(pool["LicenseName"], int(pool["Total"]), "license"))
            else:
                batch.add_rejected(line, "the licence lacks LicenseName or Total")
        if listed is None or (listed and not pools):
            return
        # A line that broke off may have taken the next licence with it.
        names = sum(text.count("LicenseName=") for _, text in lines)
        row = {
            "time": taken.epoch,
            "time_is_estimate": taken.is_estimate,
            "is_partial": snapshot.is_partial or len(batch.rejected) > rejected or names > len(pools),
            "listing": self.format,
            "amounts": amounts_text(pools),
            "is_lower_bound": False,
            "source_line": lines[0][0],
        }
        # The whole listing is one row, and so counts as one record.
        batch.records += 1
        batch.keep("resource_records", as_columns([row]))


def _text_licenses(lines: Lines) -> list[tuple[int, Row]] | None:
    """None if scontrol printed nothing, as it says so when there are no licences."""
    listed = []
    for block in blocks(lines, _OPENING):
        text = " ".join(text for _, text in block)
        if not _NONE.match(text):
            pool = _POOL.match(text)
            listed.append((block[0][0], pool.groupdict() if pool else {}))
    return listed if lines else None
