"""The time and disk that `shapdist plan` quotes, beside what `shapdist run` then takes.

python -m benchmarks.quotes [WORKLOAD...]
"""

import json
import shutil
import sys

from benchmarks.commands import scratch, timed
from benchmarks.workloads import WORKLOADS


def main(names: list[str]) -> None:
    print(
        f"{'workload':14} {'plan took':>9} {'quoted':>8} {'run':>8} {'ratio':>6} {'quoted MB':>10} {'MB':>7}"
    )
    with scratch() as folder:
        # Prefect makes its database once, and that is no part of any quote.
        timed("-m", "shapdist", "run", WORKLOADS["doctor_visits"]().write_config(folder))
        for name in names or WORKLOADS:
            shutil.rmtree(folder / "out")
            config = WORKLOADS[name]().write_config(folder)
            planning, printed = timed("-m", "shapdist", "plan", config, "--json")
            quote = json.loads(printed)
            seconds, _ = timed("-m", "shapdist", "run", config)
            disk = sum(path.stat().st_size for path in folder.glob("out/*/*.parquet"))
            print(
                f"{name:14} {planning:8.1f}s {quote['seconds']:7.1f}s {seconds:7.1f}s "
                f"{quote['seconds'] / seconds:6.2f} {quote['disk_bytes'] / 1e6:10.1f} {disk / 1e6:7.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
