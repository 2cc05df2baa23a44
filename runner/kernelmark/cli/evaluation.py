"""The command that evaluates candidates for other people's problems."""

from pathlib import Path
from typing import Any

import click

from kernelmark.cli import running
from kernelmark.cli.google_flags import TakesGoogleFlags
from kernelmark.cli.options import PATH


@click.command("eval", cls=TakesGoogleFlags, epilog=running.EPILOG)
@click.argument("problems", type=PATH)
@click.argument("candidates", type=PATH, nargs=-1)
@click.option("--device", metavar="cpu|cuda", help="By default the GPU, if there is one.")
@click.option("--precision", metavar="fp32|fp16|bf16", help="Of KernelBench's inputs and weights.")
@click.option("--timeout", metavar="TIME", help="Ends a hung call; 120s by default.")
@running.run_options
def evaluate(
    problems: Path,
    candidates: tuple[Path, ...],
    device: str | None,
    precision: str | None,
    **flags: Any,
) -> int:
    """Check and time candidates for KernelBench or SOL-ExecBench problems.

    Each may be a file or a folder. With no candidate, the reference is timed beside torch.compile.
    """
    from kernelmark.worker.templates import template_for

    if device == "cpu":
        template_for({}, ["torch"])
    from kernelmark.problems.problem import Evaluation

    evaluation = Evaluation([problems], candidates, device, precision)
    return running.run(problems, running.Flags.of(**flags), evaluation=evaluation)
