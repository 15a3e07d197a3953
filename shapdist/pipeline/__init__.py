"""The Prefect flow and the Dask cluster that it runs on."""

import os

# Prefect reads these when it is imported, and the processes that we start inherit them.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
