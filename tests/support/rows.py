"""Rows as dictionaries."""

import csv


def csv_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]
