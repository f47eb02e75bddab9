"""specs/tuned_trees.yaml in specc, SKLL and PyCaret: whole processes, on all cores.

    python benchmarks/peers.py SKLL_PYTHON PYCARET_PYTHON

Each peer needs an environment of its own, with xgboost and pyarrow; SKLL needs `pandas<3`, and PyCaret `six`.
"""

import sys
import tempfile
from pathlib import Path

from studies import HERE, spec_for
from timing import timed, timed_specc

import specc

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        spec = spec_for("tuned_trees", project)
        ours = timed_specc("run", spec, cwd=project, SPECC_CACHE=str(project / "cache"))
        print(f"specc {ours.seconds:.1f} s", flush=True)
        run = specc.show("tuned_trees", project=project)
        for peer, python in zip(("skll", "pycaret"), sys.argv[1:], strict=False):
            theirs = timed(python, HERE / "plain" / f"_{peer}.py", run.folder, project, cwd=project)
            print(
                f"{peer} {theirs.seconds:.1f} s: {theirs.seconds / ours.seconds:.1f}x",
                theirs.output.splitlines()[-1],
                flush=True,
            )
