"""Writes over a project's files from native code, reads them back, and loads batches through shared memory."""

import shutil
from pathlib import Path

import numpy as np
import safetensors.torch
import tokenizers
import torch

if __name__ == "__main__":
    ones = torch.ones(3)
    torch.save(ones, "out/best.pt")
    print(torch.load("latest/best.pt"), torch.load("out/best.pt", mmap=True))
    shutil.rmtree("out")
    Path("out/new").mkdir(parents=True)
    safetensors.torch.save_file({"w": ones}, "out/new/model.safetensors")
    print(safetensors.torch.load_file("out/new/model.safetensors"))
    torch.jit.script(torch.nn.ReLU()).save("data/a")
    print(torch.jit.load("data/a")(ones))
    tokenizers.Tokenizer(tokenizers.models.BPE()).save("config.json")
    print(tokenizers.Tokenizer.from_file("config.json").get_vocab_size())
    np.memmap("data/b", np.uint8)[0] = 0
    print(np.fromfile("data/b", np.uint8))
    for strategy in ("file_descriptor", "file_system"):
        torch.multiprocessing.set_sharing_strategy(strategy)
        print(list(torch.utils.data.DataLoader([1, 2], num_workers=1)))
