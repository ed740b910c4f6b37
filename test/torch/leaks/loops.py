"""Small training loops, each with one way to leak or to resemble a leak.

A comment `NAME keeps` or `NAME makes` marks the line that the test expects. Each loop that is
named on the command line runs in a fork, with the probe writing to a file of that name.
"""

import gc
import hashlib
import os
import random
import sys
import threading
import warnings
from collections import defaultdict, deque

import tables
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

WIDTH = 1024
digest = hashlib.sha256()


def setup(rows=2560):
    """A step's output takes 0.5 MiB."""
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, WIDTH))
    loader = DataLoader(TensorDataset(torch.randn(rows, 8)), 128)
    return model, torch.optim.SGD(model.parameters(), 0.01), loader


def batches(loader, epochs=8):
    for _ in range(epochs):
        for (inputs,) in loader:
            yield inputs


def learn(optimizer, outputs):
    loss = outputs.square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    digest.update(loss.detach().numpy().tobytes())
    return loss


def outputs():
    model, optimizer, loader = setup()
    seen = []
    for inputs in batches(loader):
        result = model(inputs)  # outputs makes
        learn(optimizer, result)
        seen.append({"logits": result.detach()})  # outputs keeps


def summed():
    model, optimizer, loader = setup()
    total = 0
    for inputs in batches(loader):
        loss = model(inputs).square().mean()  # summed makes
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss  # summed keeps


def losses():
    model, optimizer, loader = setup()
    history = {"loss": [], "lr": []}
    for inputs in batches(loader):
        loss = learn(optimizer, model(inputs))
        history["lr"].append(0.01)
        history["loss"].append(loss)  # losses keeps


class Centre(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("running", torch.zeros(WIDTH))

    def forward(self, values):
        spread = values.square().mean(0)  # running makes
        self.running = 0.1 * spread + 0.9 * self.running  # running keeps
        return values


def running():
    model, optimizer, loader = setup()
    model.append(Centre())
    for inputs in batches(loader):
        learn(optimizer, model(inputs))


def recurrent():
    rnn = nn.GRU(8, 16).requires_grad_(False)
    head = nn.Linear(16, 4)
    optimizer, hidden = torch.optim.SGD(head.parameters(), 0.01), None
    for _ in range(120):
        inputs = torch.randn(2, 4, 8, requires_grad=True)
        states, hidden = rnn(inputs, hidden)  # recurrent keeps
        learn(optimizer, head(states.detach()))


class Experiment:
    def __init__(self):
        self.model, self.optimizer, self.loader = setup()
        self.meter = tables.Meter()

    def fit(self):
        for inputs in batches(self.loader):
            result = self.model(inputs)  # meter makes
            learn(self.optimizer, result)
            self.meter.update(result.detach())


def meter():
    Experiment().fit()


def cache():
    model, optimizer, loader = setup()
    for step, inputs in enumerate(batches(loader)):
        learn(optimizer, model(inputs) + tables.positions(step)[:128])


def memo():
    model, optimizer, loader = setup()
    for step, inputs in enumerate(batches(loader)):
        mask = tables.mask_for(step / 1000)  # memo keeps
        learn(optimizer, model(inputs) * mask)


def make_recorder():
    activations = []

    def record(_module, _inputs, output):
        activations.append(output.detach())  # closure keeps

    return record


def closure():
    model, optimizer, loader = setup()
    model[2].register_forward_hook(make_recorder())
    for inputs in batches(loader):
        learn(optimizer, model(inputs))


def hooks():
    model, optimizer, loader = setup()
    for inputs in batches(loader):
        for layer in model:
            noise = torch.rand(128, 256)  # hooks makes
            layer.register_forward_hook(lambda *_, n=noise: None)  # hooks keeps
        learn(optimizer, model(inputs))


def views():
    model, optimizer, loader = setup()
    corners = []
    for inputs in batches(loader):
        result = model(inputs)  # views makes
        learn(optimizer, result)
        corners.append(result.detach().numpy()[0, :16])  # views keeps


def rows():
    model, optimizer, loader = setup()
    predictions = []
    for inputs in batches(loader):
        result = model(inputs)  # rows makes
        learn(optimizer, result)
        predictions.extend(result.detach())  # rows keeps


def concatenation():
    model, optimizer, loader = setup()
    everything = torch.empty(0, WIDTH)
    for inputs in batches(loader, 4):
        result = model(inputs)
        learn(optimizer, result)
        everything = torch.cat(  # concatenation keeps
            [everything, result.detach()],
        )


def checked(result):
    scores = result.detach() + 1
    raise ValueError(len(scores))


def exceptions():
    model, optimizer, loader = setup()
    failures = []
    for inputs in batches(loader):
        result = model(inputs)
        learn(optimizer, result)
        try:
            checked(result)
        except ValueError as error:
            failures.append(error)  # exceptions keeps


def validation():
    model, optimizer, loader = setup(1280)
    held_out, scores = setup(1280)[2], []
    for _ in range(12):
        for (inputs,) in loader:
            learn(optimizer, model(inputs))
        for (inputs,) in held_out:
            score = model(inputs).square().mean()
            scores.append(score)  # validation keeps


def sporadic():
    model, optimizer, loader = setup()
    samples = []
    for step, inputs in enumerate(batches(loader, 15)):
        result = model(inputs)
        learn(optimizer, result)
        if step % 25 == 0:
            samples.append(result.detach().repeat(10, 1))  # sporadic keeps


def late():
    model, optimizer, _ = setup()
    inputs, recent = torch.randn(128, 8), []
    for step in range(800):
        result = model(inputs if step > 500 else inputs[:1])
        learn(optimizer, result)
        if step > 500:
            recent.append(result.detach())  # late keeps


def weight_hooks():
    model, optimizer, loader = setup()
    for inputs in batches(loader):
        mask = torch.rand(128, WIDTH)  # weight_hooks makes
        model[2].bias.register_hook(lambda grad, m=mask: grad)  # weight_hooks keeps
        learn(optimizer, model(inputs))


def worker_batches():
    model, optimizer, _ = setup()
    loader = DataLoader(TensorDataset(torch.randn(320, 8192)), 16, num_workers=1)
    seen = []
    for inputs in batches(loader, 5):
        learn(optimizer, model(inputs[:, :8]))
        seen.append(inputs)  # worker_batches keeps


def per_class():
    model, optimizer, loader = setup()
    by_patient = defaultdict(list)
    for step, inputs in enumerate(batches(loader)):
        result = model(inputs)
        learn(optimizer, result)
        by_patient[f"secret{step % 4}"].append(result.detach())  # per_class keeps


def many_classes():
    model, optimizer, loader = setup()
    features = {label: [] for label in range(100)}
    for inputs in batches(loader):
        result = model(inputs)
        learn(optimizer, result)
        for label, rows in features.items():
            rows.append(result[label].detach().clone())  # many_classes keeps


class State:
    def __init__(self, values, previous):
        self.values, self.previous = values, previous


def links():
    model, optimizer, loader = setup()
    state = None
    for inputs in batches(loader):
        result = model(inputs)
        learn(optimizer, result)
        state = State(result.detach(), state)  # links keeps


class Batch:
    def __init__(self, features):
        self.features = features  # cycle keeps
        self.describe = self.shape

    def shape(self):
        return self.features.shape


def cycle():
    model, optimizer, loader = setup()
    gc.disable()
    for inputs in batches(loader):
        result = model(inputs)  # cycle makes
        learn(optimizer, Batch(result).features)


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx, potential):
        rate = potential.sigmoid()  # context makes
        ctx.rate = rate  # context keeps
        return rate

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.rate


def context():
    model, optimizer, loader = setup()
    gc.disable()
    for inputs in batches(loader):
        learn(optimizer, Spike.apply(model(inputs)))


def library():
    model, optimizer, loader = setup()
    for inputs in batches(loader):
        result = model(inputs)  # library makes
        learn(optimizer, result)
        warnings.filters.append(("default", None, Warning, result.detach(), 0))


def native():
    import ctypes

    model, optimizer, loader = setup()
    allocate = ctypes.CDLL(None).malloc
    allocate.restype = ctypes.c_void_p
    for inputs in batches(loader):
        ctypes.memset(allocate(2**23), 1, 2**23)
        learn(optimizer, model(inputs))


def inference():
    model, _, loader = setup()
    answers = []
    for inputs in batches(loader):
        answer = model(inputs)  # inference makes
        answers.append(answer)  # inference keeps


def checkpointed():
    model, optimizer, loader = setup()
    calls, kept = [], []
    model.register_forward_hook(lambda *_: calls.append(1))
    for inputs in batches(loader):
        learn(optimizer, model(inputs))
        extra = checkpoint(model, inputs, use_reentrant=False)  # checkpointed makes
        kept.append(extra)  # checkpointed keeps
    assert len(calls) == 2 * len(kept)


def compiled():
    from torch._dynamo.utils import counters

    model, optimizer, loader = setup()
    runs, kept = [0], []

    def backend(graph, _inputs):
        def counted(*inputs):
            runs[0] += 1
            return graph(*inputs)

        return counted

    @torch.compile(backend=backend)
    def forward(inputs):
        hidden = model[0](inputs)
        torch._dynamo.graph_break()
        return model[2](hidden.relu())

    whole = torch.compile(lambda values: values * 2, backend=backend, fullgraph=True)
    frames = None
    for inputs in batches(loader):
        result = whole(forward(inputs))
        frames = frames or dict(counters["frames"])
        learn(optimizer, result)
        kept.append(result.detach())  # compiled keeps
    assert (runs[0], dict(counters["frames"])) == (3 * len(kept), frames)


def compiled_loop():
    """The compiler must find the same work as without the probe."""
    from torch._dynamo.utils import counters

    model, optimizer, loader = setup()
    kept = []

    @torch.compile(backend="eager")
    def epoch():
        for (inputs,) in loader:
            result = model(inputs)
            result.sum().backward()
            optimizer.step()
            kept.append(result.detach())  # compiled_loop keeps

    for _ in range(4):
        epoch()
    print("graphs", counters["stats"]["unique_graphs"])


def as_gpu():
    """Simulated: the probe is told that the CPU is an accelerator."""
    model, optimizer, _ = setup()
    learn(optimizer, model(torch.randn(128, 8)))
    if "_watchgpu_leaks" in sys.modules:
        sys.modules["_watchgpu_leaks.tensors"].MEMORY_OF_DEVICE["cpu"] = "gpu"
    outputs()


def two_optimizers():
    (model, optimizer, loader), (critic, other, _) = setup(), setup()
    fakes = []
    for inputs in batches(loader):
        fake = model(inputs)  # two_optimizers makes
        learn(optimizer, fake)
        fakes.append(fake.detach())  # two_optimizers keeps
        learn(other, critic(inputs))


def threaded():
    thread = threading.Thread(target=outputs)
    thread.start()
    thread.join()


def numbers():
    model, optimizer, loader = setup()
    history = []
    for inputs in batches(loader):
        loss = learn(optimizer, model(inputs))
        history += [loss.item(), loss.detach()]


def replay():
    model, optimizer, loader = setup()
    memory = deque(maxlen=100)
    for inputs in batches(loader):
        result = model(inputs)
        learn(optimizer, result)
        memory.append(result.detach())


def ring():
    model, optimizer, loader = setup()
    memory = []
    for inputs in batches(loader, 12):
        result = model(inputs)
        learn(optimizer, result)
        item = result.detach()[: random.randint(16, 128)].clone()
        if len(memory) < 120:
            memory.append(item)
        else:
            memory[random.randrange(120)] = item


def cleared():
    model, optimizer, loader = setup(8192)
    for _ in range(4):
        results, total = [], 0
        for (inputs,) in loader:
            result = model(inputs)
            total += learn(optimizer, result)
            results.append(result.detach())


def curriculum():
    model, optimizer, _ = setup()
    for step in range(100):
        inputs = torch.randn(64 + 48 * step, 8)
        result = model(inputs)
        result = result.relu()
        pieces = [piece + 1 for piece in result.detach().split(128)]
        learn(optimizer, result)
    return pieces


def moved():
    model, optimizer, loader = setup()
    pool = [torch.ones(128, WIDTH) for _ in range(160)]
    order, labelled = list(pool), []
    for step, inputs in enumerate(batches(loader)):
        learn(optimizer, model(inputs))
        labelled.append(order[step])


def touched(*_):
    os._exit(77)


class Touchy:
    __slots__ = ("__weakref__", "kept")
    __repr__ = __len__ = __iter__ = __getattr__ = __eq__ = __hash__ = __bool__ = touched
    __class__ = __dict__ = shape = property(touched)


class TouchyList(list):
    __repr__ = __len__ = __iter__ = __getitem__ = __reversed__ = __bool__ = touched


class TouchyDict(dict):
    __repr__ = __len__ = __iter__ = __getitem__ = items = values = get = touched


class TouchyTensor(torch.Tensor):
    __repr__ = untyped_storage = numel = touched
    __torch_function__ = classmethod(touched)
    grad_fn = grad = property(touched)


def touchy():
    model, optimizer, loader = setup()
    box = Touchy()
    box.kept = TouchyList()
    for inputs in batches(loader):
        result = model(inputs)
        learn(optimizer, result)
        item = TouchyDict(tensor=result.detach().as_subclass(TouchyTensor))
        box.kept.append(item)  # touchy keeps


def released():
    """Each tensor must die the moment that its last variable goes, with no help from the collector."""
    import weakref

    model, optimizer, loader = setup()
    gc.disable()
    kept = []

    def step(inputs):
        scratch = inputs + 1
        result = model(inputs)
        learn(optimizer, result)
        kept.append(result.detach())  # released keeps
        alive = weakref.ref(scratch), weakref.ref(result)
        del scratch
        assert alive[0]() is None
        return alive[1]

    for inputs in batches(loader):
        assert step(inputs)() is None
    assert not gc.isenabled()
    assert sys.gettrace() is None


def run_forked(name):
    """Returns the exit code."""
    if (child := os.fork()) != 0:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if hasattr(sys, "_watchgpu_probe"):
        sys._watchgpu_probe.path += f"-{name}"
    random.seed(0)
    globals()[name]()
    print(name, "losses", digest.hexdigest())
    sys.exit()


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.cuda._lazy_init = torch.cuda.synchronize = touched
    # Optimizers import it, which takes longer than a loop does.
    import torch._dynamo

    for each in sys.argv[1:]:
        print(each, "exit", run_forked(each), flush=True)
