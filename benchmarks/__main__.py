"""Runs the speed benchmarks, or those named, each in a process of its own."""

import subprocess
import sys

for name in sys.argv[1:] or ("core", "toolbox", "diagnostics", "etl", "nonlinear", "mice"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
