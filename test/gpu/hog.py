"""Holds GPU memory. Arguments: bytes, then seconds."""

import sys
import time

from driver import allocate, open_first_gpu

open_first_gpu()
allocate(int(sys.argv[1]))
print("held", flush=True)
time.sleep(float(sys.argv[2]))
