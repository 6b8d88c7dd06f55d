"""The -xml output of Grid Engine's commands."""

import re
from xml.etree import ElementTree

from corehours.readers.base import Batch
from corehours.readers.snapshots import Snapshot, without_labels


def has_root(head: str, name: str) -> bool:
    return bool(re.match(rf"\s*(<\?xml[^>]*>\s*)?<{name}[\s/>]", without_labels(head)))


def is_xml(snapshot: Snapshot) -> bool:
    return next((text.lstrip() for _, text in snapshot.lines if text.strip()), "").startswith("<")


def is_closed(snapshot: Snapshot, root: str) -> bool:
    return any(f"</{root}>" in text for _, text in snapshot.lines[-5:])


def elements(snapshot: Snapshot, tag: str, batch: Batch) -> list[tuple[int, ElementTree.Element]]:
    """Each such element with its first line. They are parsed one by one, so damage costs only its own."""
    text = "\n".join(line for _, line in snapshot.lines)
    starts = [match.start() for match in re.finditer(rf"<{tag}[\s>]", text)]
    found, line, position = [], snapshot.lines[0][0], 0
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        line, position = line + text.count("\n", position, start), start
        batch.records += 1
        body, closing, _ = text[start:end].partition(f"</{tag}>")
        try:
            found.append((line, ElementTree.fromstring(body + closing)))
        except ElementTree.ParseError as error:
            batch.reject(line, f"<{tag}> is not valid XML: {str(error).partition(':')[0]}")
    return found
