"""Great Expectations' Data Docs for the published tables. Their pages load scripts from the internet."""

from pathlib import Path

from corehours.core.progress import Progress
from corehours.engine.validation.suite import (
    checked_columns,
    frame_of,
    great_expectations,
    quiet_context,
    rules_of,
    suite_of,
)
from corehours.schemas import published_contracts
from corehours.store.catalogue import Catalogue
from corehours.store.parquet import scan_parts


def build_data_docs(catalogue: Catalogue, folder: Path, progress: Progress) -> Path:
    """Validates the latest million rows of each table again, and returns the first page."""
    gx, context = great_expectations(), quiet_context()
    for name in list(context.list_data_docs_sites()):
        context.delete_data_docs_site(name)
    backend = {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(folder.resolve())}
    index = {"class_name": "DefaultSiteIndexBuilder"}
    context.add_data_docs_site(
        "corehours", {"class_name": "SiteBuilder", "store_backend": backend, "site_index_builder": index}
    )
    source = context.data_sources.add_pandas("corehours")
    tables = [table for table in published_contracts() if rules_of(table) and catalogue.parts(table.name)]
    for table in progress.track(tables, "Validating", len(tables)):
        rules = rules_of(table)
        rows = next(scan_parts(catalogue.parts(table.name)[::-1], checked_columns(table)))
        batch = source.add_dataframe_asset(table.name).add_batch_definition_whole_dataframe("latest")
        suite = context.suites.add(suite_of(table.name, rules))
        validation = context.validation_definitions.add(
            gx.ValidationDefinition(name=table.name, data=batch, suite=suite)
        )
        validation.run(batch_parameters={"dataframe": frame_of(table, rows, rules)})
    context.build_data_docs()
    return folder / "index.html"
