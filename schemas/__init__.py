"""The contracts: one YAML file a table, in the vocabulary of Frictionless Table Schema."""

from corehours.schemas.model import (
    Contract,
    Field,
    Ordering,
    contract,
    contracts,
    published_contracts,
    sources_of,
    view_contracts,
)

__all__ = [
    "Contract",
    "Field",
    "Ordering",
    "contract",
    "contracts",
    "published_contracts",
    "sources_of",
    "view_contracts",
]
