"""Runs each shipped study, exports it, and verifies the export in another folder with no public data at
hand.
"""

import os
import sys
import tempfile
from pathlib import Path

import specc

SPECS = Path(__file__).resolve().parent.parent / "specs"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as author, tempfile.TemporaryDirectory() as reviewer:
        names = sys.argv[1:] or sorted(path.stem for path in SPECS.glob("*.yaml"))
        for name in names:
            specc.run(SPECS / f"{name}.yaml", project=author)
            specc.export(name, Path(reviewer) / f"{name}.zip", project=author)
        os.environ.pop("SPECC_DATA", None)
        os.environ["SPECC_CACHE"] = str(Path(reviewer) / "cache")
        outcomes = set()
        for name in names:
            specc.import_run(Path(reviewer) / f"{name}.zip", project=reviewer)
            verdict = specc.verify(name, project=reviewer, trust=True)
            print(name, verdict.outcome, *verdict.findings, flush=True)
            outcomes.add(verdict.outcome)
    sys.exit(outcomes != {"identical"})
