"""A tensor on "cuda" is a CPU tensor whose storage is in the ledger. It says otherwise when asked."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch
import torch.utils._device
from torch import Tensor

from . import answer
from .blanks import LEAST_MAPPED_BYTES, zero_storage
from .ledger import LEDGER, key_of
from .patching import around, returning

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)
FACTORIES = """
    arange as_tensor asarray bartlett_window blackman_window empty empty_like empty_permuted
    empty_strided eye full full_like hamming_window hann_window kaiser_window linspace logspace
    normal ones ones_like rand rand_like randint randint_like randn randn_like randperm range
    scalar_tensor sparse_coo_tensor tensor tril_indices triu_indices zeros zeros_like
"""
METHODS = "new new_empty new_empty_strided new_full new_ones new_tensor new_zeros"
# These may return what they were given, or share its memory.
SHARING = ("as_tensor", "asarray")
LEGACY_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short"


class Move(threading.local):
    """Where the call that is running puts its result. None leaves it with the operands."""

    to_gpu: bool | None = None


MOVE = Move()
used_indices: set[int] = set()
real_to = Tensor.to
real_parse = torch._C._nn._parse_to


def is_gpu(device: Any) -> bool:
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        return bool(device.type == "cuda")
    return type(device) is int


def check_one_gpu(device: Any) -> None:
    index = device if type(device) is int else torch.device(device).index
    # Index 0 is also what every tensor says, wherever it was sent.
    used_indices.update([index] if index else [])
    if len(used_indices) > 1 or (used_indices and answer.REQUEST["gpus"] > 1):
        answer.stop(unsupported="A model that is spread over several GPUs")


def placed(
    to_gpu: bool, name: str, make: Callable[..., Tensor], *args: Any, **kwargs: Any
) -> Tensor:
    MOVE.to_gpu = to_gpu
    try:
        tensor = make(*args, **kwargs)
    finally:
        MOVE.to_gpu = None
    if to_gpu and key_of(tensor) is not None:
        # One that is made from a list passes through no kernel.
        LEDGER.allocate(tensor.untyped_storage(), name)
    return tensor


def parse_to(*args: Any, **kwargs: Any) -> Any:
    if args and type(args[0]) is int:
        args = (torch.device("cuda", args[0]), *args[1:])
    if type(kwargs.get("device")) is int:
        kwargs["device"] = torch.device("cuda", kwargs["device"])
    device, *rest = real_parse(*args, **kwargs)
    return GPU if args and isinstance(args[0], Tensor) and args[
        0
    ].is_cuda else device, *rest


def to(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    # A subclass's __torch_function__ calls the method again.
    if MOVE.to_gpu is not None:
        return real_to(tensor, *args, **kwargs)
    copy = kwargs.pop("copy", False)
    device, dtype, _, memory_format = parse_to(*args[:3], **kwargs)
    options = {"dtype": dtype, "memory_format": memory_format or torch.preserve_format}
    if device is None or device.type == "meta":
        return real_to(tensor, device=device, copy=copy, **options)
    to_gpu = is_gpu(device)
    if to_gpu:
        check_one_gpu(device)
    copy = copy or to_gpu != LEDGER.holds(tensor)
    return placed(to_gpu, "to", real_to, tensor, device=CPU, copy=copy, **options)


def cuda(
    tensor: Tensor, device: Any = None, non_blocking: bool = False, **options: Any
) -> Tensor:
    return to(tensor, GPU if device is None else device, **options)


def patch_factory(owner: Any, name: str) -> None:
    @around(owner, name)
    def make(original: Any, *args: Any, **kwargs: Any) -> Any:
        if MOVE.to_gpu is not None:
            return original(*args, **kwargs)
        kwargs.pop("pin_memory", None)
        device = kwargs.get("device")
        if device is None and owner is Tensor and args[0].is_cuda:
            device = GPU
        elif device is None and not any(isinstance(x, Tensor) for x in args):
            device = default_device()
        if device is None or not (is_gpu(device) or torch.device(device).type == "cpu"):
            return original(*args, **kwargs)
        kwargs["device"] = CPU
        if name in SHARING:
            return to(original(*args, **kwargs), device)
        if name == "new":
            del kwargs["device"]
        return placed(is_gpu(device), name, original, *args, **kwargs)


def default_device() -> Any:
    """Of `with torch.device(...)` or set_default_device, where that is the GPU."""
    if not torch._C._len_torch_function_stack():
        return None
    modes = torch.overrides._get_current_function_mode_stack()
    devices = [
        m.device for m in modes if isinstance(m, torch.utils._device.DeviceContext)
    ]
    return devices[-1] if devices and is_gpu(devices[-1]) else None


def patch_property(name: str, on_gpu: object) -> None:
    real = getattr(Tensor, name).__get__
    setattr(Tensor, name, property(lambda x: on_gpu if LEDGER.holds(x) else real(x)))


def legacy_type(name: str) -> type:
    on_host = getattr(torch, name)

    class Legacy(type):
        dtype, is_cuda = on_host.dtype, True

        def __call__(cls, *args: Any, device: Any = None) -> Tensor:
            return to(on_host(*args), GPU)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, on_host) and bool(value.is_cuda)

    return Legacy(name, (), {"__module__": "torch.cuda"})


def type_named(name: str) -> Any:
    return getattr(torch.cuda if ".cuda." in name else torch, name.rpartition(".")[2])


def patch_types() -> None:
    for name in LEGACY_TYPES.split():
        setattr(torch.cuda, f"{name}Tensor", legacy_type(f"{name}Tensor"))

    @around(Tensor, "type")
    def type_of(
        original: Any, x: Tensor, dtype: Any = None, *_args: Any, **_kwargs: Any
    ) -> Any:
        if dtype is None:
            name = original(x).replace("torch.cuda.", "torch.")
            return name.replace("torch.", "torch.cuda.") if x.is_cuda else name
        if isinstance(dtype, str):
            dtype = type_named(dtype)
        if isinstance(dtype, torch.dtype):
            return to(x, dtype)
        return to(x, GPU if dtype.is_cuda is True else CPU, dtype.dtype)

    @around(torch, "set_default_tensor_type")
    def set_default(original: Any, kind: Any) -> None:
        if isinstance(kind, str):
            kind = type_named(kind)
        if kind.is_cuda is not True:
            original(kind)
            return
        torch.set_default_dtype(kind.dtype)
        torch.set_default_device(GPU)

    Tensor.type_as = lambda x, other: to(x, other)


def patch_storages() -> None:
    # deepcopy, as for a moving average of the weights.
    @around(torch.UntypedStorage, "clone")
    def clone(original: Any, storage: Any) -> Any:
        with torch._C._DisableTorchDispatch():
            is_blank = (
                storage._cdata in LEDGER.blank and storage.nbytes() > LEAST_MAPPED_BYTES
            )
            copy = zero_storage(storage.nbytes()) if is_blank else original(storage)
        if is_blank:
            LEDGER.mark_blank(copy)
        if storage._cdata in LEDGER.live:
            LEDGER.allocate(copy, "deepcopy")
        return copy

    def restore(storage: Any, location: str) -> Any:
        if not location.startswith("cuda"):
            return None
        LEDGER.allocate(storage, "load")
        return storage

    @around(torch.UntypedStorage, "to")
    def move(original: Any, storage: Any, *, device: Any, **options: Any) -> Any:
        return (
            restore(storage, "cuda")
            if is_gpu(device)
            else original(storage, device=device, **options)
        )

    torch.serialization.register_package(0, returning(None), restore)

    # Optimizers and GradScaler look their tensors up by device.
    @around(torch._C, "_group_tensors_by_device_and_dtype")
    def group(original: Any, *args: Any, **kwargs: Any) -> Any:
        groups = original(*args, **kwargs).items()
        return {(found[0][0][0].device, dtype): found for (_, dtype), found in groups}


def pad_packed(original: Any, sequence: Any, *args: Any, **kwargs: Any) -> Any:
    """Its result is made in native code, from no operand that would place it."""
    padded, lengths = original(sequence, *args, **kwargs)
    if sequence.data.is_cuda:
        LEDGER.allocate(padded.untyped_storage(), "pad_packed_sequence")
    return padded, lengths


def install() -> None:
    # It remembers the functions that it first finds, and is called with the real ones.
    torch.utils._device._device_constructors()
    for name in FACTORIES.split():
        patch_factory(torch, name)
    for name in METHODS.split():
        patch_factory(Tensor, name)
    for name in ("fftfreq", "rfftfreq"):
        patch_factory(torch.fft, name)
    for name, value in {"device": GPU, "is_cuda": True, "is_cpu": False}.items():
        patch_property(name, value)
    Tensor.to, Tensor.cuda = to, cuda
    Tensor.cpu = lambda x, **options: to(x, CPU, **options)
    Tensor.get_device = lambda x: 0 if x.is_cuda else -1
    Tensor.pin_memory = lambda x, *_args, **_kwargs: x
    Tensor.record_stream = returning()
    torch._C._nn._parse_to = parse_to
    around(torch.nn.utils.rnn, "pad_packed_sequence")(pad_packed)
    patch_types()
    patch_storages()
