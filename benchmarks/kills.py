"""Kills a two-worker run with SIGKILL at 200 seeded points, and checks each resumption. Needs `fork`."""

import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "tests.faults.killing", "200"], cwd=Path(__file__).parent.parent
    )
    print(f"{time.perf_counter() - started:.0f} s")
    sys.exit(done.returncode)
