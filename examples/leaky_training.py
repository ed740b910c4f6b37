"""An ordinary training loop with an ordinary mistake. It runs on the CPU in a few seconds.

watchgpu run --probe -- python examples/leaky_training.py
"""

import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

EPOCHS, CLASSES = 6, 1500


def main() -> None:
    data = TensorDataset(torch.randn(4096, 32), torch.randint(CLASSES, (4096,)))
    model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, CLASSES))
    optimizer = torch.optim.Adam(model.parameters())
    total_confidence, batches = torch.zeros(()), 0
    for epoch in range(1, EPOCHS + 1):
        for inputs, labels in DataLoader(data, batch_size=128):
            logits = model(inputs)
            optimizer.zero_grad()
            cross_entropy(logits, labels).backward()
            optimizer.step()
            confidence = logits.softmax(1).amax(1).mean()
            total_confidence += confidence
            batches += 1
        print(f"Epoch {epoch}/{EPOCHS} confidence {total_confidence / batches:.4f}")


if __name__ == "__main__":
    main()
