"""Every benchmark, or those named: `python -m benchmarks night scale`. Exits 1 if a target is missed."""

import subprocess
import sys

ALL = ("night", "context", "kernels", "files", "page", "commands", "scale")

missed = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        missed.append(name)
sys.exit(f"\nShort of a target, or failed: {', '.join(missed)}" if missed else 0)
