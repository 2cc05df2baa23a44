"""More than 2^31 elements. Zeros cost the host no memory until they are written."""

import numpy as np
import pytest

from kernelmark import kernels
from kernelmark.kernels import Quantized
from kernelmark.system import machine
from places import BF16

COUNT = 2**31 + 5

pytestmark = pytest.mark.skipif(machine.available_memory() < 10 << 30, reason="needs 10 GiB")


def test_sum(device):
    x = device.xp.zeros(COUNT, np.float32)
    x[:2], x[2**31 - 1], x[-3:] = 1, 10, 100
    for kernel in device.variants("sum"):
        if kernel.endswith(("tuned", "cub")):
            assert kernels.sum(x, kernel) == 312, kernel


def test_relu(device):
    x = device.xp.zeros(COUNT, np.float16)
    x[-4:] = device.put(np.float16([-1, 2, -3, 4]))
    assert device.get(kernels.relu(x, out=x)[-4:]).tolist() == [0, 2, 0, 4]


@pytest.mark.parametrize(("rows", "dim"), [(1, COUNT), (2**21 + 2, 1024), (2**21 + 2051, 1023)])
def test_swiglu(device, rows, dim):
    codes = device.xp.zeros((rows, dim), np.uint8)
    codes[-1, -1] = 0x47  # A gate of 6 and a linear of 2.
    x = Quantized(codes, device.put(np.array(1, np.float32)), "fp4", (rows, 2 * dim))
    result = kernels.swiglu(x, output="fp8", output_scale=1).codes
    assert device.get(result[-1, -2:]).tolist() == [0, 0x59]  # 18
    assert int(result.max(axis=1)[:-1].sum()) == 0


def test_bf16_math(device):
    x = device.xp.zeros(COUNT, np.uint16)
    x[-1] = 0xBF80
    kernels.fabs(x.view(BF16), out=x.view(BF16))
    assert int(x[-1]) == 0x3F80


def test_wave_prefix(device):
    x = device.xp.zeros(COUNT, np.int8)
    x[-6:] = device.put(np.int8([9, 1, 3, 2, 5, 4]))
    assert device.get(kernels.wave_prefix(x, "max")[-7:]).tolist() == [0, 9, 1, 3, 3, 5, 5]
