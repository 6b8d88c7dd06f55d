site_name: corehours
site_description: Accounting for people who run HPC clusters
site_dir: dist/manual
use_directory_urls: false  # So that the pages also open from a folder, with no server.

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Nothing is loaded from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

nav:
  - index.md
  - Tutorial:
      - getting-started.md
  - How to:
      - collectors.md
      - operations.md
      - bill-a-month.md
      - reconcile.md
      - why-is-my-job-waiting.md
      - move-from-xdmod.md
      - portal.md
      - bi.md
      - restore.md
      - dagster.md
  - Your scheduler's files:
      - slurm.md
      - pbs.md
      - gridengine.md
      - lsf.md
      - htcondor.md
      - accelerator.md
      - cleo.md
      - swf.md
      - job-csv.md
      - any-table.md
      - input-files.md
      - typed-files.md
  - The cluster:
      - statistics.md
      - report.md
      - utilization.md
      - resources.md
      - efficiency.md
      - advice.md
      - energy.md
      - reservations.md
      - schedule.md
      - fairshare.md
      - replay.md
      - replay-slurm.md
  - Money and people:
      - billing.md
      - allocations.md
      - mail.md
      - cost.md
      - prices.md
      - hcs.md
      - aliases.md
      - personal-data.md
  - Building on the tables:
      - cookbook.md
      - python.md
      - dashboards.md
      - delta.md
      - own-columns.md
      - own-views.md
      - plugins.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/metrics.md
      - reference/tables.md
      - reference/conventions.md
      - Input files:
          - reference/input-files.md
          - reference/collectors.md
          - reference/slurm.md
          - reference/pbs.md
          - reference/gridengine.md
          - reference/schedule.md
          - reference/lsf.md
          - reference/htcondor.md
          - reference/accelerator.md
          - reference/cleo.md
          - reference/swf.md
          - reference/job-csv.md
          - reference/mappings.md
          - reference/typed-files.md
      - The cluster:
          - reference/resources.md
          - reference/efficiency.md
          - reference/advice.md
          - reference/energy.md
          - reference/reservations.md
          - reference/fairshare.md
          - reference/replay.md
          - reference/report.md
          - reference/xdmod.md
      - Money and people:
          - reference/billing.md
          - reference/allocations.md
          - reference/reconcile.md
          - reference/mail.md
          - reference/cost.md
          - reference/prices.md
          - reference/hcs.md
          - reference/aliases.md
          - reference/personal-data.md
      - Building on the tables:
          - reference/portal.md
          - reference/bi.md
          - reference/cookbook.md
          - reference/python.md
          - reference/dashboards.md
          - reference/delta.md
          - reference/own-columns.md
          - reference/own-views.md
          - reference/plugins.md
      - Running a site:
          - reference/operations.md
          - reference/dagster.md
          - reference/store.md
          - reference/benchmarks.md
  - How it works:
      - architecture.md
      - glossary.md
      - performance.md
