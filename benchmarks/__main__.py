"""Every benchmark in turn, each in a process of its own. Together they take about five hours."""

import argparse
import subprocess
import sys
import time

NAMES = [
    *("interfaces", "walking", "throughput", "engines", "service", "workers", "solvers"),
    *("estimation", "bags", "offline"),
    "tuning",
    *("verdicts", "fitting", "no_tracker"),
    *("realtime", "hardware", "ways_out", "frames", "drivers", "bodies", "soak", "storage_faults"),
    *("single_env", "server_memory", "calibration", "compare", "learning_virtual", "learning"),
    *("steering", "steering_virtual", "steering_peers", "tracker", "faults", "viewer"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that all run")
    parser.add_argument("--skip", nargs="+", choices=NAMES, default=[])
    given = parser.parse_args()
    failed = []
    for name in (name for name in NAMES if name not in given.skip):
        print(f"\n## {name}\n", flush=True)
        start_s = time.perf_counter()
        line = [sys.executable, "-m", f"benchmarks.{name}", *["--quick"] * given.quick]
        if subprocess.run(line, check=False).returncode:
            failed.append(name)
        print(f"\n{name} took {time.perf_counter() - start_s:.0f} s.", flush=True)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
