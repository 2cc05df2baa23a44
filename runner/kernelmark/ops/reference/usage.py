"""What a torch reference's operators show of it, beyond its arguments and its results."""

from collections.abc import Sequence
from typing import Any

from kernelmark.ops import libraries, trees

# These read only a part of their first argument, which so sets no least traffic.
_GATHERS = ("embedding", "_embedding_bag", "index", "index_select", "gather")
# torch lets cuDNN round their float32 operands to TF32, but not cuBLAS.
_OF_CUDNN = ("convolution", "_cudnn_rnn")


class Usage:
    def __init__(self) -> None:
        self._read: set[int] = set()
        self.defaults_to_tf32 = False

    def see(self, operator: Any, args: Sequence[Any]) -> None:
        name = operator.overloadpacket.__name__
        if not operator.is_view:
            given = trees.leaves(args[name in _GATHERS :], "")
            self._read.update(_storage(x) for _, x in given if _is_dense(x))
        if name in _OF_CUDNN and args[0].is_cuda and args[0].element_size() == 4:
            self.defaults_to_tf32 = True

    def weight_bytes(self, function: Any) -> int:
        """Of a module's parameters and buffers that have been read."""
        held = (
            (*function.parameters(), *function.buffers()) if libraries.is_module(function) else ()
        )
        read = (x for x in held if _is_dense(x) and _storage(x) in self._read)
        return sum(libraries.tensor_of(x).distinct_bytes for x in read)


def _is_dense(value: Any) -> bool:
    return libraries.is_torch(value) and str(value.layout) == "torch.strided"


def _storage(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())
