"""Starts a command under the kernel's confinement, on Linux. It is run as a file, under `python -I -S`.

launcher.py probe                        prints whether it can, and this Python's path
launcher.py run SCRATCH COMMAND ARG...   ends as the command does
launcher.py tool SCRATCH TOOL ARG...     stands in for a shell tool
"""

from __future__ import annotations

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    mode, *words = sys.argv[1:]
    if mode == "probe":
        from watchgpu_confine.landlock import usable_version

        print("yes" if usable_version() else "no", sys.executable)
    elif mode == "tool":
        from watchgpu_confine import shell_tools

        sys.exit(shell_tools.run(words[0], words[1], words[2:]))
    else:
        from watchgpu_confine.supervisor import supervise

        supervise(
            words[0], words[1:], launcher=[sys.executable, "-I", "-S", "-B", __file__]
        )
