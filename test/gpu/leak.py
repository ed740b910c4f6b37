"""Takes most of the card, then a little more each epoch until CUDA refuses. It prints its epochs as Keras does."""

import time

from driver import allocate, open_first_gpu

PLANNED_EPOCHS = 100
EPOCHS_TO_FULL = 30
STEPS = 4

free = open_first_gpu()
allocate(free * 3 // 4)
for epoch in range(1, PLANNED_EPOCHS + 1):
    print(f"Epoch {epoch}/{PLANNED_EPOCHS}", flush=True)
    for _ in range(STEPS):
        allocate(free // 4 // (EPOCHS_TO_FULL * STEPS))
        time.sleep(0.25)
