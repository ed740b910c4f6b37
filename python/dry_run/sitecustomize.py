"""Starts the dry run in every Python that has this folder on its PYTHONPATH.

Any version may run this, so it keeps to syntax that all of them have.
"""

import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
# Last, so that nothing in it can hide a module of the user's.
sys.path.append(os.path.dirname(folder))

try:
    if sys.version_info < (3, 9):  # noqa: UP036
        raise RuntimeError("it needs Python 3.9 or later")
    __import__("watchgpu_confine").install()
    __import__("watchgpu_dry.start").start.start()
except Exception as error:  # noqa: BLE001 - `site` would go on, and train for real
    sys.stderr.write("The dry run cannot start: " + repr(error) + "\n")
    sys.stderr.flush()
    os._exit(1)

# The user's own comes next. Where there is none, `site` ignores the ImportError.
del sys.modules["sitecustomize"]
__import__("sitecustomize")
