"""Runs the speed benchmarks, or those named, each in a process of its own."""

import shlex
import subprocess
import sys

PEERS = ["core", "toolbox", "diagnostics", "etl", "nonlinear", "mice"]
EVERYTHING = ["latency", "latency --connect", "grid", "grid --connect", "commands", "stress"]

for command in sys.argv[1:] or PEERS + EVERYTHING:
    print(f"\n{command}", flush=True)
    subprocess.run([sys.executable, "-m", *shlex.split(f"benchmarks.{command}")], check=True)
