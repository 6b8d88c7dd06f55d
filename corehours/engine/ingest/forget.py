"""Withdraws a file from the ledger. The next run takes its records out of the tables."""

from collections import Counter
from pathlib import Path

from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.engine.ingest.earlier import earlier_readings
from corehours.store.archive import archive_folder, erase_segment, has_segments
from corehours.store.erasures import load_erasures
from corehours.store.ledger import Document, Ledger, open_ledger
from corehours.store.readings import Withdrawal, add_withdrawals, save_readings


def _versions(site: Site, ledger: Ledger, file: Path, cluster: str | None) -> list[Document]:
    """The file may be named from here, from the site, through a link, or by its bare name."""
    documents = [doc for doc in ledger.documents.values() if cluster in (None, doc.cluster)]
    places, erasures = [file.absolute(), site.root / file], load_erasures(site).as_of()
    # The ledger has a pseudonym where the path has an erased name.
    places += [site.root / erasures.renamed(site.short_path(place), is_path=True) for place in places]
    for place in places:
        named = [doc for doc in documents if Path(doc.path).name == place.name]
        if found := [doc for doc in named if (site.root / doc.path).resolve() == place.resolve()]:
            return found
    alike = sorted({doc.path for doc in documents if Path(doc.path).name == file.name})
    if len(alike) == 1 and len(file.parts) == 1:
        return [doc for doc in documents if doc.path == alike[0]]
    hint = (
        f"did you mean {' or '.join(alike[:3])}?"
        if alike
        else "`corehours status --files` lists the files that were read"
    )
    raise ConfigError(f"{file} was never read into this site; {hint}")


def _with_copies(ledger: Ledger, documents: list[Document]) -> list[Document]:
    contents = {(doc.cluster, doc.sha256) for doc in documents if doc.size}
    return [
        doc for doc in ledger.documents.values() if doc in documents or (doc.cluster, doc.sha256) in contents
    ]


def forget(
    site: Site, file: Path, cluster: str | None = None, earlier: bool = False, purge: bool = False
) -> list[str]:
    """Names what was withdrawn: the file and its copies. The caller holds the site's lock."""
    with open_ledger(site) as ledger:
        versions = _versions(site, ledger, file, cluster)
        if earlier:
            current = {doc.sha256 for doc in versions if ledger.current(doc.cluster, doc.path) is doc}
            versions = [doc for doc in versions if doc.sha256 not in current]
            if not versions:
                raise ConfigError(
                    f"{file} has no earlier version; `corehours run` must read the new one first"
                )
        withdrawn = _with_copies(ledger, versions)
        for document in withdrawn:
            document.is_forgotten = True
        if purge:
            # In this order, a purge that is cut short can be repeated.
            ledger.commit()
            needed = {s for doc in ledger.documents.values() if doc not in withdrawn for s in doc.segments}
            for document in withdrawn:
                for segment in set(document.segments) - needed:
                    erase_segment(archive_folder(site), segment)
                document.segment_list = []
        # A log's name stands for every log that ever had it, which its owner may not expect.
        counts = Counter(document.path for document in withdrawn)
        return [
            path if count == 1 else f"{path} ({count} versions)" for path, count in sorted(counts.items())
        ]


def recall(site: Site, file: Path, cluster: str | None = None) -> list[str]:
    """Undoes `forget`. A purged file is read again if it is still there."""
    with open_ledger(site) as ledger:
        forgotten = [
            doc for doc in _with_copies(ledger, _versions(site, ledger, file, cluster)) if doc.is_forgotten
        ]
        if not forgotten:
            raise ConfigError(f"{file} is not forgotten; `corehours status --files` shows those that are")
        for document in forgotten:
            document.is_forgotten = False
            if ledger.current(document.cluster, document.path) is document:
                # It may have grown meanwhile, so the next run must look at it.
                ledger.see(document.cluster, document.path, "", document if document.segment_list else None)
            if not document.segment_list:
                ledger.remove(document)
        return sorted({document.path for document in forgotten})


def forget_lost(site: Site) -> list[str]:
    """Gives up what the archive has lost, and lets its published runs go. Names the files."""
    with open_ledger(site) as ledger:
        folder = archive_folder(site)
        lost = [
            doc
            for doc in ledger.documents.values()
            if not doc.is_forgotten and not has_segments(folder, doc.segments)
        ]
        matched, unmatched = earlier_readings(site, ledger)
        for document in lost:
            document.is_forgotten = True
    add_withdrawals(site, {Withdrawal(cluster, None) for cluster in site.settings.clusters})
    save_readings(site, matched, is_complete=False)
    return sorted({*(document.path for document in lost), *(reading.path for reading in unmatched)})
