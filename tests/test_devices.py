import numpy as np
import pytest

from tacitfit import SparseRegressor
from tacitfit._operators.torch_device import device_memory

torch = pytest.importorskip("torch")


def test_a_full_device_is_a_memory_error(monkeypatch):
    def refuse(*_, **__):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(torch, "as_tensor", refuse)
    with pytest.raises(MemoryError, match="too little free memory"):
        SparseRegressor(device="cpu").fit(np.eye(20), np.arange(20.0))


def test_so_is_a_full_cpu_but_no_other_error():
    with pytest.raises(MemoryError), device_memory():
        torch.empty(2**57)
    with pytest.raises(RuntimeError, match="size"), device_memory():
        torch.ones(2) + torch.ones(3)
