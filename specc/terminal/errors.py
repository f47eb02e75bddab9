"""Errors as messages and exit statuses."""

import sys
from collections.abc import Callable

from specc.errors import RunError, UserError

INTERRUPTED = 130


def exit_status(main: Callable[[], object]) -> int:
    """Runs `main`. 0 means done, 1 that a run failed, and 2 a bad spec, file or call."""
    try:
        main()
    except (UserError, RunError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        print("Stopped. Finished fits stay cached.", file=sys.stderr)
        return INTERRUPTED
    return 0
