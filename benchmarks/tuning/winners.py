"""How near the true best `bench tune`'s winner is, in spaces whose true costs are known.

    python benchmarks/tuning/winners.py close           # 100 variants, with many near the best
    python benchmarks/tuning/winners.py close --load    # the same, under bursts of load
    python benchmarks/tuning/winners.py large           # 10,000 variants, of which 300 are tried

Each search has a space of its own. The kernel is a chain of dependent multiplications, so its time
is in proportion to the chain's length.
"""

import argparse
import contextlib
import itertools
import multiprocessing
import os
import random
import tempfile
import time
from pathlib import Path

import kernelmark

HERE = Path(__file__).resolve().parent


def close_space(rng):
    """The runner-up is 1.2% behind, eight more follow at steps of 0.5%, and the rest reach 3x."""
    costs = [1, *(1.012 + 0.005 * rank for rank in range(9))]
    costs += [1.06 * 2.8 ** rng.random() for _ in range(90)]
    rng.shuffle(costs)
    return dict(zip(itertools.product(range(10), repeat=2), costs, strict=True))


def large_space(rng):
    """Like a tiled product's: tiles pay until they spill, defines interact, and it is rough."""
    tile, skew, depth = rng.uniform(6, 12), rng.uniform(-3, 3), rng.uniform(2, 7)
    layouts = [rng.uniform(0, 0.3) for _ in range(10)]

    def cost(a, b, c, d):
        smooth = 1 + 0.02 * (a + b - tile) ** 2 + 0.008 * (a - b - skew) ** 2
        smooth += 0.015 * (c - depth - 0.3 * (a - 5)) ** 2 + layouts[d]
        spills, conflicts = a + b + c > tile + depth + 2, (a + d) % 3 == 0
        return smooth * 1.6**spills * 1.1**conflicts * rng.uniform(1, 1.08)

    return {point: cost(*point) for point in itertools.product(range(10), repeat=4)}


def search(costs, seed, budget, steps):
    """Gives the winner's true cost over the best's, and how many variants were tried."""
    names = "ABCD"[: len(next(iter(costs)))]
    index = " + ".join(f"{name} * {10**power}" for power, name in enumerate(reversed(names)))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KERNELMARK_CACHE"] = folder
        table = ", ".join(str(round(steps * cost)) for cost in costs.values())
        Path(folder, "steps.h").write_text(f"constexpr int kSteps[] = {{{table}}};\n")
        kernel = {
            "name": "chain",
            "source": HERE / "chain.h",
            "flags": [f"-I{folder}"],
            "call": f"chain<kSteps[{index}]>(n, x, out)",
            "defines": dict.fromkeys(names, range(10)),
        }
        suite = {"reference": f"{HERE}/reference.py:double", "params": {"n": 64}, "seed": seed}
        suite |= {"inputs": {"x": "fp32[n]"}, "kernels": [kernel]}
        report = kernelmark.tune({"suites": {"s": suite}}, budget=budget, filter="chain").report
    winner = tuple(report["winners"][0]["defines"].values())
    return costs[winner] / min(costs.values()), len(report["searches"][0]["trials"])


def make_bursts(seed):
    """Every such process is busy at the same moments, for about half of the time."""
    rng, end = random.Random(seed), time.monotonic()
    while True:
        end += rng.uniform(0.02, 0.4)
        while time.monotonic() < end:
            pass
        end += rng.uniform(0.02, 0.4)
        time.sleep(max(0, end - time.monotonic()))


@contextlib.contextmanager
def bursts(count):
    processes = [
        multiprocessing.Process(target=make_bursts, args=(0,), daemon=True) for _ in range(count)
    ]
    for process in processes:
        process.start()
    yield
    for process in processes:
        process.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("space", choices=("close", "large"))
    parser.add_argument("--load", action="store_true")
    parser.add_argument("--steps", type=int, default=20_000, help="in a chain of cost 1")
    parser.add_argument("--searches", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    make, budget, margin, share = {
        "close": (close_space, None, 1.01, 19 / 20),
        "large": (large_space, "300x", 1.03, 16 / 20),
    }[options.space]
    hits = 0
    with bursts(options.load * len(os.sched_getaffinity(0))):
        for seed in range(options.first_seed, options.first_seed + options.searches):
            start = time.monotonic()
            ratio, tried = search(make(random.Random(seed)), seed, budget, options.steps)
            hits += ratio <= margin
            print(
                f"{seed}: {ratio - 1:+.1%} after {tried} variants, {time.monotonic() - start:.1f} s"
            )
    print(f"Within {margin - 1:.0%} of the best in {hits} of {options.searches} searches")
    return hits < share * options.searches


if __name__ == "__main__":
    raise SystemExit(main())
