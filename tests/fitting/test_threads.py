import subprocess
import sys

import pytest


def test_no_thread_can_meet_pandas_half_imported(project):
    code = (
        "import sys; from specc.fitting.threads import start; "
        "print(start(lambda: sys.modules['pandas'].DataFrame.__name__).result())"
    )
    assert project.python("-c", code).stdout.strip() == "DataFrame"


BUSY = """
import sys, duckdb, threading
from specc.errors import OWNS_PROCESS, RunError
from specc.fitting.threads import start
from specc.terminal.messages import exit_status

begun = threading.Barrier(5)

def query():
    connection = duckdb.connect()
    begun.wait()
    while True:
        connection.execute("SELECT sum(range) FROM range(10000)").fetchall()

def main():
    for _ in range(4):
        start(query)
    begun.wait()
    raise RunError("It failed.")

OWNS_PROCESS.set(%s)
sys.exit(exit_status(main))
"""


@pytest.mark.parametrize("command", [True, False])
def test_threads_that_are_inside_a_library_do_not_abort_the_exit(command):
    done = subprocess.run([sys.executable, "-c", BUSY % command], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "It failed.\n")
