"""Reads XDMoD's hierarchy and its groups as memberships."""

from collections import Counter
from datetime import date
from pathlib import Path

from corehours.accounting.organisation.memberships import Membership
from corehours.core.errors import InputError
from corehours.core.settings.organisation import XdmodFiles
from corehours.readers.tables.reader import TypedTable, read_table
from corehours.schemas import contract


def _table(path: Path, name: str) -> TypedTable:
    try:
        return read_table(path, contract(name), titles=contract(name).names)
    except InputError as error:
        raise error.in_file(str(path)) from None


def read_xdmod_files(files: XdmodFiles) -> tuple[list[Membership], list[InputError], list[InputError]]:
    """Like `read_memberships`. A unit goes by its name, with its key added if another has that name too."""
    units, groups = _table(files.hierarchy, "xdmod_hierarchy_csv"), _table(files.groups, "xdmod_groups_csv")
    shown = {row.texts["unit_key"]: row.texts["unit_name"] or row.texts["unit_key"] for row in units.rows}
    taken = Counter(
        name.casefold() for name in (*shown.values(), *(r.texts["group_name"] for r in groups.rows))
    )
    names = {key: name if taken[name.casefold()] == 1 else f"{name} ({key})" for key, name in shown.items()}
    rows, problems, warnings = [], [], []
    for path, table, member, parent in (
        (files.hierarchy, units, "unit_key", "parent_key"),
        (files.groups, groups, "group_name", "unit_key"),
    ):
        faults = list(table.problems)
        for row in table.rows:
            name, key = row.texts[member], row.texts[parent]
            if key and key not in names:
                faults.append(
                    InputError(
                        f"{key!r} is not the key of any unit in {files.hierarchy.name}; correct the key, or "
                        "add the unit there",
                        row.line,
                    )
                )
            else:
                own = names[name] if table is units else name
                rows.append(Membership(own, None, names.get(key), date.min, date.max, row.line))
        problems += [fault.in_file(str(path)) for fault in faults]
        warnings += [warning.in_file(str(path)) for warning in table.warnings]
    return rows, problems, warnings
