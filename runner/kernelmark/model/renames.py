"""Following things from an earlier set to a later one, though their names have changed."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item")


def pair_up(
    earlier: Mapping[str, Item],
    later: Mapping[str, Item],
    likenesses: Iterable[Callable[[Item], Hashable]],
) -> dict[str, str]:
    """Gives the earlier name for each later one that has any.

    Equal names go first. The rest are paired in order by each likeness in turn, unless it is None.
    """
    pairs = {name: name for name in later if name in earlier}
    for likeness in likenesses:
        taken, waiting = set(pairs.values()), dict[Hashable, deque[str]]()
        for name, item in earlier.items():
            if name not in taken and (key := likeness(item)) is not None:
                waiting.setdefault(key, deque()).append(name)
        for name, item in later.items():
            if name not in pairs and (names := waiting.get(likeness(item))):
                pairs[name] = names.popleft()
    return pairs
