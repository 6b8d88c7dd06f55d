import os

# It needs root and the schedulers' packages, so only `make test-schedulers` collects it.
collect_ignore_glob = [] if os.environ.get("COREHOURS_TEST_SCHEDULERS") else ["test_real_servers.py"]
