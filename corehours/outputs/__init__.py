"""Answers from the published tables: the report, exports, copies in other databases, and status."""
