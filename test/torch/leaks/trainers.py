"""Real jobs of three trainers, with a leak planted in a callback if asked.

Arguments: fastai, lightning or transformers; then `leak`, and `cuda`.
"""

import sys
import tempfile

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

EPOCHS = 14
LEAKS = "leak" in sys.argv
DEVICE = "cuda" if "cuda" in sys.argv else "cpu"


def fastai():
    from fastai.vision.all import (
        Callback,
        CrossEntropyLossFlat,
        DataLoaders,
        ResBlock,
        XResNet,
        unet_learner,
    )

    class Previews(Callback):
        def before_fit(self):
            self.masks = []

        def after_pred(self):
            masks = self.pred.detach().softmax(1)  # fastai makes
            if LEAKS:
                self.masks.append(masks)  # fastai keeps

    def encoder(**_):
        return XResNet(ResBlock, 1, [1, 1, 1], widen=0.25)

    def tiles(count):
        return [
            (torch.rand(3, 32, 32), torch.randint(384, (32, 32))) for _ in range(count)
        ]

    loaders = DataLoaders.from_dsets(
        tiles(8), tiles(2), bs=2, num_workers=0, device=DEVICE
    )
    learner = unet_learner(
        loaders,
        encoder,
        cut=-4,
        pretrained=False,
        normalize=False,
        n_out=384,
        loss_func=CrossEntropyLossFlat(axis=1),
        cbs=Previews(),
    )
    learner.fit_one_cycle(EPOCHS)


def lightning():
    import lightning as L

    class Tagger(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2048))

        def training_step(self, batch):
            logits = self.net(batch[0])  # lightning makes
            loss = nn.functional.cross_entropy(logits, batch[1])
            self.log("loss", loss, on_epoch=True)
            return {"loss": loss, "logits": logits.detach()}

        def validation_step(self, batch):
            self.log(
                "val_loss", nn.functional.cross_entropy(self.net(batch[0]), batch[1])
            )

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    class Calibration(L.Callback):
        def __init__(self):
            self.logits = []

        def on_train_batch_end(self, _trainer, _module, outputs, *_):
            if LEAKS:
                self.logits.append(outputs["logits"])  # lightning keeps

    def loader(rows):
        data = TensorDataset(torch.randn(rows, 16), torch.randint(2048, (rows,)))
        return DataLoader(data, 64)

    trainer = L.Trainer(
        max_epochs=EPOCHS,
        accelerator=DEVICE,
        devices=1,
        callbacks=[Calibration()],
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(Tagger(), loader(2048), loader(256))


def transformers():
    import transformers as hf

    class Drift(hf.TrainerCallback):
        def __init__(self):
            self.embeddings = []

        def on_step_end(self, *_, model, **__):
            weights = model.get_input_embeddings().weight
            snapshot = weights.detach().clone()  # transformers makes
            if LEAKS:
                self.embeddings.append(snapshot)  # transformers keeps

    config = hf.GPT2Config(
        vocab_size=2048,
        bos_token_id=0,
        eos_token_id=0,
        n_positions=16,
        n_embd=64,
        n_layer=2,
        n_head=2,
    )
    tokens = torch.randint(2048, (96, 16))
    with tempfile.TemporaryDirectory() as folder:
        arguments = hf.TrainingArguments(
            folder,
            num_train_epochs=EPOCHS,
            per_device_train_batch_size=4,
            gradient_checkpointing=True,
            use_cpu=DEVICE == "cpu",
            save_strategy="no",
            logging_steps=20,
            report_to=[],
        )
        hf.Trainer(
            hf.GPT2LMHeadModel(config),
            arguments,
            train_dataset=[{"input_ids": row, "labels": row} for row in tokens],
            callbacks=[Drift()],
        ).train()


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    globals()[sys.argv[1]]()
