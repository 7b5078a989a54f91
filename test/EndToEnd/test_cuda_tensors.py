"""Tensors that stay on a CUDA device, with a small library of them on the mock driver."""

import ctypes
import os
import re
import subprocess
from ctypes import POINTER, byref, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p, py_object

import numpy as np
import pytest
import torch
from torch.export import Dim

import symshape
import zoo
from support import BUILD, PTXAS, ROOT, assert_matches, export

CUDA, ORDINAL = 2, 1
# The mock marks the addresses that the host must not follow.
DEVICE_BIT = 1 << 55
ROWS = {0: Dim("rows")}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    )


class Managed(ctypes.Structure):
    _fields_ = (
        ("version", c_int32 * 2),
        ("context", c_void_p),
        ("deleter", ctypes.PYFUNCTYPE(None, c_void_p)),
        ("flags", c_uint64),
        ("tensor", DLTensor),
    )


def make_capsule(structure, name):
    make = ctypes.PYFUNCTYPE(py_object, c_void_p, ctypes.c_char_p, c_void_p)
    return make(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(structure), name, None)


class Array:
    """A view of device memory that offers only `__dlpack__`. `host` is the same view, mapped."""

    def __init__(self, host, ordinal=ORDINAL):
        self.host, self.streams, sizes = host, [], c_int64 * host.ndim
        dtype = ({"i": 0, "f": 2}[host.dtype.kind], 8 * host.itemsize, 1, 0)
        strides = sizes(*(stride // host.itemsize for stride in host.strides))
        address = host.ctypes.data | DEVICE_BIT
        tensor = DLTensor(address, (CUDA, ordinal), host.ndim, dtype, sizes(*host.shape), strides)
        self.managed = Managed(version=(1, 0), tensor=tensor)

    def __dlpack_device__(self):
        return CUDA, ORDINAL

    def __dlpack__(self, stream=None, **_):
        self.streams.append(stream)
        return make_capsule(self.managed, b"dltensor_versioned")


class Tensor(Array):
    """It also has the exchange table and the current stream that PyTorch's tensors have."""

    stream = None

    @staticmethod
    @ctypes.PYFUNCTYPE(c_int, POINTER(Managed), POINTER(py_object))
    def adopt(managed, result):
        tensor = managed[0].tensor
        assert tuple(tensor.device) == (CUDA, ORDINAL) and tensor.data & DEVICE_BIT
        dtype = f"{'iuf'[tensor.dtype[0]]}{tensor.dtype[1] // 8}"
        adopted = Tensor(map_memory(tensor.data, tensor.shape[: tensor.rank], dtype))
        adopted.release = lambda: managed[0].deleter(managed)
        ctypes.pythonapi.Py_IncRef(py_object(adopted))
        result[0] = adopted
        return 0

    @staticmethod
    @ctypes.PYFUNCTYPE(c_int, py_object, POINTER(DLTensor))
    def view(tensor, result):
        result[0] = tensor.managed.tensor
        return 0

    @staticmethod
    @ctypes.PYFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))
    def get_stream(kind, ordinal, result):
        result[0] = Tensor.stream
        return 0

    def release(self):
        pass

    def __del__(self):
        self.release()


FUNCTIONS = (ctypes.cast(f, c_void_p) for f in (Tensor.adopt, Tensor.view, Tensor.get_stream))
TABLE = (c_void_p * 7)(1 | 3 << 32, None, None, None, *FUNCTIONS)
# A capsule does not copy its name.
TABLE_NAME = b"dlpack_exchange_api"
Tensor.__dlpack_c_exchange_api__ = make_capsule(TABLE, TABLE_NAME)


def map_memory(address, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = (ctypes.c_char * size).from_address(address & ~DEVICE_BIT)
    return np.ndarray(shape, dtype, memory)


class Driver:
    def __init__(self):
        self.library, self.addresses = ctypes.CDLL("libcuda.so.1"), []

    def call(self, name, *arguments):
        assert getattr(self.library, name)(*arguments) == 0

    def upload(self, array, stream=None):
        """On a stream, the values arrive only when that is waited for."""
        self.call("cuMemAlloc_v2", byref(address := c_uint64()), c_size_t(array.nbytes or 1))
        self.addresses.append(address)
        host = map_memory(address.value, array.shape, array.dtype)
        if stream:
            source = c_void_p(array.ctypes.data)
            self.call("cuMemcpyHtoDAsync_v2", address, source, c_size_t(array.nbytes), stream)
        else:
            host[...] = array
        return host


@pytest.fixture
def driver():
    driver, context = Driver(), c_void_p()
    driver.call("cuInit", 0)
    driver.call("cuDevicePrimaryCtxRetain", byref(context), ORDINAL)
    driver.call("cuCtxPushCurrent_v2", context)
    yield driver
    for address in driver.addresses:
        driver.call("cuMemFree_v2", address)
    driver.call("cuCtxPopCurrent_v2", byref(context))
    driver.call("cuDevicePrimaryCtxRelease_v2", ORDINAL)


def layer(x):
    return x.softmax(1) @ x.T, x.shape[0] * 2


@pytest.fixture(scope="module")
def program():
    return export(layer, [torch.ones(4, 8)], [ROWS])


@pytest.fixture(scope="module")
def model(program):
    return symshape.compile(program, target="cuda", device="cuda:1")


def test_views_stay_on_the_device(model, driver):
    base = driver.upload(torch.randn(30, 30).numpy())
    whole, flat = base.reshape(-1)[:64].reshape(8, 8), base.reshape(-1)
    views = (whole, flat[1:41].reshape(5, 8), base[::-3, 2:10], base.T[:, :8], whole[:0])
    results = [model(Tensor(view)) for view in views]
    for view, (product, count) in zip(views, results, strict=True):
        assert type(product) is Tensor and type(count) is int
        assert_matches([product.host, count], layer(torch.tensor(view.copy())))
    assert_matches(model(whole.copy()), layer(torch.tensor(whole)))


def test_a_dense_tensor_is_used_where_it_lies(program, driver):
    model = symshape.compile(program, target="cuda")
    x = driver.upload(np.ones((8, 8), np.float32))
    model(Tensor(x))
    before = model.count().allocations
    model(Tensor(x))
    assert model.count().allocations == before
    model(Tensor(x.T))
    assert model.count().allocations == before + 1


def test_a_call_follows_the_current_stream(model, driver, monkeypatch):
    driver.call("cuStreamCreate", byref(stream := c_void_p()), 1)
    monkeypatch.setattr(Tensor, "stream", stream.value)
    for transposes in (False, True):
        x = torch.randn(8, 8)
        pending = driver.upload(x.numpy(), stream)
        product, _ = model(Tensor(pending.T if transposes else pending))
        assert_matches([product.host], layer(x.T if transposes else x)[:1])
    driver.call("cuStreamDestroy_v2", stream)


def test_an_output_is_freed_only_after_the_work_on_it(program, driver):
    model, x = symshape.compile(program, target="cuda"), np.ones((8, 8), np.float32)
    product, _ = model(Tensor(driver.upload(x)))
    address = c_uint64(product.host.ctypes.data | DEVICE_BIT)
    driver.call("cuMemcpyHtoDAsync_v2", address, c_void_p(x.ctypes.data), c_size_t(4), None)
    product.release()
    del model, product.release
    driver.call("cuStreamSynchronize", None)


def test_any_dlpack_array(model, driver):
    x = Array(driver.upload(torch.randn(8, 8).numpy()))
    product, _ = model(x)
    assert x.streams == [1] and product.__dlpack_device__() == (CUDA, ORDINAL)
    again, _ = model(product)
    assert again.__dlpack_device__() == (CUDA, ORDINAL)


def test_the_wrong_device_is_refused(model, program, driver):
    x = driver.upload(np.ones((3, 8), np.float32))
    with pytest.raises(symshape.RefusedError, match="is on cuda:0, but the model is on cuda:1"):
        model(Tensor(x, ordinal=0))
    with pytest.raises(symshape.RefusedError, match="on a CUDA device, but the model's target is"):
        symshape.compile(program)(Tensor(x))


def test_writes_and_what_the_host_reads(driver):
    def function(x, y, count):
        rows, total = zoo.rows_above(x, 0.5), count + 1
        torch._check((size := count.item()) >= 0)
        y += x.sum(0)
        return rows * 2, torch.arange(size) + total.item(), total

    symshape.load_plugin(BUILD / "lib/librows_above.so")
    inputs = torch.randn(9, 4), torch.ones(4), torch.tensor(3)
    model = symshape.compile(export(function, inputs, [ROWS, None, None]), target="cuda")
    x, spaced, count = (driver.upload(a.numpy()) for a in (inputs[0], torch.ones(8), inputs[2]))
    on_host = np.ones(4, np.float32)
    expected = function(*inputs)
    for y in (Tensor(spaced[::2]), on_host):
        assert_matches([each.host for each in model(Tensor(x), y, Tensor(count))], expected)
    assert_matches([spaced[::2], spaced[1::2], on_host], [inputs[1], torch.ones(4), inputs[1]])


def test_the_copy_kernel_assembles():
    source = (ROOT / "lib/Runtime/CUDA/CopyKernel.cpp").read_text()
    (ptx,) = re.findall(r'R"\((.*)\)"', source, re.DOTALL)
    command = [PTXAS, "-arch=sm_80", "--warning-as-error", "-o", os.devnull, "-"]
    subprocess.run(command, input=ptx.encode(), check=True)
