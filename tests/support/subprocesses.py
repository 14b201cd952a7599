"""Running Python in a new process."""

import os
import subprocess
import sys


def run_python(*arguments, **environment):
    """Run Python with `arguments` and additional `environment` variables; fail on an error."""
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )
