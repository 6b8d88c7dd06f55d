"""The job CSV's entry among the readers."""

from corehours.readers.csv.erasing import drop_text
from corehours.readers.csv.parquet import JobParquetReader
from corehours.readers.csv.reader import JobCsvReader
from corehours.readers.scheduler import Scheduler

SCHEDULER = Scheduler(readers=(JobParquetReader, JobCsvReader), drop_text=drop_text)
