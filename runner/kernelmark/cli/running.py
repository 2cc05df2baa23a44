"""The options and the output that the commands which run cases have in common."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kernelmark.cli import options
from kernelmark.cli.google_flags import GoogleFlags
from kernelmark.cli.options import PATH, STANDARD_OUTPUT
from kernelmark.model.errors import UsageError
from kernelmark.model.shard import Shard

if TYPE_CHECKING:
    from kernelmark.runs.request import Request
    from kernelmark.runs.spread.spread_run import SpreadRun
    from kernelmark.runs.suite_run import SuiteRun
    from kernelmark.suite.expand import Overrides

EPILOG = "Google Benchmark's --benchmark_* flags and BENCHMARK_* variables work too."
_GOOGLE_NAMES = {"min_time": "min_time", "warmup": "min_warmup_time", "repetitions": "repetitions"}

selection_options: Callable[[Any], Any] = options.together(
    click.option("--filter", "pattern", metavar="REGEX", help="Keep the cases it finds."),
    click.option("--threads", metavar="LIST", help="Thread counts, such as 1,max."),
    click.option("--set", "sets", multiple=True, metavar="PARAM=VALUE", help="Set a parameter."),
)
shard_option: Callable[[Any], Any] = click.option(
    "--shard", metavar="I/N", help="Take one of N parts, for `bench merge`."
)
run_options: Callable[[Any], Any] = options.together(
    selection_options,
    click.option("--min-time", metavar="TIME", help="Least timed work a case: 100ms, 2s or 100x."),
    click.option("--repetitions", metavar="N", help="Measure each case N times."),
    click.option("--require", multiple=True, metavar="BACKEND", help="Fail if it cannot run here."),
    click.option("--dry-run", is_flag=True, help="Verify each case, and time one call."),
    click.option("--resume", type=PATH, metavar="FILE", help="Run only what this report lacks."),
    click.option("--min-effect", metavar="PERCENT", help="The least difference that counts."),
    shard_option,
    click.option("--gpus", metavar="all|LIST", help="Spread the run over this host's GPUs."),
    click.option("--slurm", metavar="N", help="Spread the run over N Slurm jobs."),
    click.option("--sbatch", multiple=True, metavar="OPTION=VALUE", help="Such as partition=gpu."),
    click.option("--json", type=PATH, metavar="FILE", help="Save here, not under reports/runs/."),
    options.views(),
)


@dataclass(frozen=True)
class Flags:
    """What `run_options` give."""

    pattern: str | None
    sets: tuple[str, ...]
    require: tuple[str, ...]
    dry_run: bool
    resume: Path | None
    shard: str | None
    gpus: str | None
    slurm: str | None
    sbatch: tuple[str, ...]
    json: Path | None
    csv: Path | None
    markdown: Path | None
    html: Path | None
    google: GoogleFlags
    keys: dict[str, str | None]  # Those that stand for a suite's keys.

    @classmethod
    def of(cls, **given: Any) -> Flags:
        own = {field.name: given.pop(field.name) for field in fields(cls) if field.name != "keys"}
        return cls(**own, keys=given)


def shard_of(text: str | None) -> Shard | None:
    return None if text is None else Shard.parse(text, "--shard")


def overrides_of(sets: tuple[str, ...], google: GoogleFlags, **given: str | None) -> Overrides:
    from kernelmark.suite.expand import Overrides

    params = {}
    for assignment in sets:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set: write PARAM=VALUE, such as n=1Mi, not {assignment!r}")
        params[name.strip()] = value
    keys, origins = {key: text for key, text in given.items() if text is not None}, {}
    for key, name in _GOOGLE_NAMES.items():
        if key not in keys and name in google.origins:
            keys[key], origins[key] = getattr(google, name), google.origins[name]
    return Overrides(keys, params, origins)


def run(path: Path, flags: Flags, **own: Any) -> int:
    """Gives the exit code. `own` are the fields of the Request that the command itself sets."""
    from kernelmark.report.files import default_report_path
    from kernelmark.runs.request import Request
    from kernelmark.runs.spread.spread_run import execution_of
    from kernelmark.views.live import ProgressView
    from kernelmark.worker.pool import Pool

    google, json = flags.google, flags.json
    wanted = [("csv", flags.csv), ("markdown", flags.markdown), ("html", flags.html)]
    if google.format != "console":
        wanted.append((google.format, STANDARD_OUTPUT))
    if json == STANDARD_OUTPUT:
        json = None
        wanted.append(("json", STANDARD_OUTPUT))
    if google.out and google.out_format == "json" and json in (None, google.out):
        json = google.out
    else:
        wanted.append((google.out_format, google.out))
    request = Request(
        path,
        overrides_of(flags.sets, google, **flags.keys),
        google.filter if flags.pattern is None else flags.pattern,
        flags.require,
        flags.dry_run or google.dry_run,
        resume=flags.resume,
        shard=shard_of(flags.shard),
        gpus=flags.gpus,
        slurm=flags.slurm,
        sbatch=dict(option.partition("=")[::2] for option in flags.sbatch),
        aggregates_only=google.report_aggregates_only,
        context=google.context or {},
        **own,
    )
    if google.list_tests:
        _print_names(request, google.format)
        return 0
    json = json or flags.resume or default_report_path(hide_from_git=request.against is not None)
    request = replace(request, json=json)
    with ProgressView() as progress, Pool(progress) as pool:
        execution = execution_of(request, pool)
        _execute(execution, request, wanted, google)
    report = execution.report
    return options.exit_code(report.gate, report.has_failed)


def _execute(
    execution: SuiteRun | SpreadRun,
    request: Request,
    wanted: list[tuple[str, Path | None]],
    google: GoogleFlags,
) -> None:
    from kernelmark.cli.outputs import Outputs, announce
    from kernelmark.views.document import Document
    from kernelmark.views.live import LiveView
    from kernelmark.views.terminal import print_summary, results_console

    file = execution.file
    assert file
    reports: dict[Path | str, str] = {file.path: "the report"}
    if request.resume:
        reports[request.resume] = "the report being resumed"
    outputs = Outputs(wanted, lambda: execution.files_read() | reports, execution.kind)
    console = results_console(google.color, is_stderr=bool(outputs.printed))

    def finish() -> None:
        if not file.is_saved:
            return
        announce(file.path)
        saved = execution.saved_report()
        title = saved.context["suite_file"]
        shown = saved.with_aggregates_only() if google.display_aggregates_only else saved
        outputs.write(
            *(Document.of([(title, report)], google.time_unit) for report in (saved, shown))
        )
        print_summary(console, saved, google.time_unit)

    with contextlib.ExitStack() as stack:
        stack.callback(finish)
        view = LiveView(console, google.time_unit, request.dry_run)
        execution.execute(stack.enter_context(view))


def _print_names(request: Request, format: str) -> None:
    from kernelmark.views.names import render_names
    from kernelmark.worker.pool import Pool

    with Pool() as pool:
        groups = request.own_groups(request.select(request.load(pool)))
    click.echo(render_names([case.name for g in groups for case in g.cases], format), nl=False)
