import ctypes
from pathlib import Path

_total = ctypes.CDLL(str(Path(__file__).with_name("libplain.so"))).plain_total
_total.argtypes = (ctypes.c_void_p, ctypes.c_int64)
_total.restype = ctypes.c_double


def total(x):
    return _total(x.ctypes.data, x.size)
