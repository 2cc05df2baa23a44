"""Joining the reports of a run's shards."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from kernelmark.model.errors import UsageError
from kernelmark.model.shard import Shard
from kernelmark.model.values import Value, name_parts
from kernelmark.report.gate import concluded
from kernelmark.report.model import Comparison, Report, Row
from kernelmark.report.reading import read_report
from kernelmark.report.saved import Titled
from kernelmark.report.scores import with_scores
from kernelmark.report.searches import Search, Winner

# What the parts must have in common, and what it means if they do not.
_SHARED = {
    "git_commit": "are of different commits",
    "against_commit": "are compared with different revisions",
    "library_version": "come from different versions of kernelmark",
    "dry_run": "are not both measured, or both dry runs",
    "work_digest": "are of different suites, or ran with different settings or filters",
    "code_digest": "ran different versions of your kernels",
}
# In a part's context: where each of its datasets stands in the run.
POSITIONS = "dataset_positions"
_OF_ONE_PART = ("shard", "incomplete", POSITIONS)

Placed = TypeVar("Placed", Row, Winner, Search)


def dataset_key(suite: str, params: Mapping[str, Value]) -> str:
    return "/".join((suite, *name_parts({k: v for k, v in params.items() if k != "device"})))


def _shard(title: str, report: Report) -> Shard:
    if "shard" not in report.context:
        raise UsageError(f"{title} is no part of a run; parts are made with --shard")
    return Shard.parse(report.context["shard"], title)


def check_parts(parts: Sequence[Titled]) -> None:
    """Raises UsageError unless they are different parts of one run."""
    (first, model), seen = parts[0], dict[int, str]()
    versions: dict[str, tuple[str, str]] = {}
    for title, report in parts:
        shard, total = _shard(title, report), _shard(first, model).total
        if shard.total != total:
            raise UsageError(f"{first} is one of {total} parts, but {title} one of {shard.total}")
        if shard.number in seen:
            raise UsageError(f"{seen[shard.number]} and {title} are both part {shard}")
        seen[shard.number] = title
        for key, meaning in _SHARED.items():
            if report.context.get(key) != model.context.get(key):
                raise UsageError(f"{first} and {title} {meaning}")
        for name, digest in (
            item for code in report.loaded.values() for item in code.files.items()
        ):
            # Each machine may build its own binaries, and has its own packages.
            if not name.startswith("/") and PurePath(name).suffix not in ("", ".so", ".a"):
                other, known = versions.setdefault(name, (title, digest))
                if known != digest:
                    raise UsageError(f"{other} and {title} ran different versions of {name}")


def _context(reports: Sequence[Report], missing: list[int]) -> dict[str, Any]:
    first = reports[0].context
    shared = {
        key: value
        for key, value in first.items()
        if key not in _OF_ONE_PART and all(r.context.get(key) == value for r in reports)
    }
    parts = [{k: v for k, v in r.context.items() if k not in (*shared, POSITIONS)} for r in reports]
    context = shared | {key: first.get(key) for key in ("suite_file", "suite_digest", "date")}
    context["parts"] = parts
    if missing or any(report.is_incomplete for report in reports):
        context["incomplete"] = True
    return context | ({"missing_parts": missing} if missing else {})


def _comparison(
    reports: Sequence[Report], is_whole: bool, fail_above: float | None
) -> Comparison | None:
    if not (found := [report.comparison for report in reports if report.comparison]):
        return None
    margins = (comparison.fail_above for comparison in found)
    margin = (
        min((m for m in margins if m is not None), default=None)
        if fail_above is None
        else fail_above
    )
    notes = list(dict.fromkeys(note for comparison in found for note in comparison.notes))
    # Every part lists the cases that have been removed.
    cases = {change.name: change for comparison in found for change in comparison.cases}
    whole = concluded(replace(found[0], notes=notes, fail_above=margin), cases.values())
    if whole.passed and not is_whole:
        whole.passed, whole.undecided = False, True
        whole.notes.append("A part of the run is missing or unfinished")
    return whole


def _renumbered(rows: Sequence[Row]) -> list[Row]:
    """Each part has counted its families and their instances from zero."""
    families: dict[tuple[str, str], tuple[int, dict[str, int]]] = {}
    found = []
    for row in rows:
        family, instances = families.setdefault((row.suite, row.kernel), (len(families), {}))
        instance = instances.setdefault(row.run_name, len(instances))
        found.append(replace(row, family_index=family, per_family_instance_index=instance))
    return found


def merged(parts: Sequence[Titled], fail_above: float | None = None) -> Report:
    shards = [_shard(*part) for part in parts]
    reports = [part[1] for _, part in sorted(zip(shards, parts, strict=True), key=lambda p: p[0])]
    missing = sorted(set(range(1, shards[0].total + 1)) - {shard.number for shard in shards})
    context = _context(reports, missing)
    if fail_above is not None and "against" not in context:
        raise UsageError("--fail-above needs parts that were run with --against")
    positions = {k: at for r in reports for k, at in r.context.get(POSITIONS, {}).items()}

    def in_order(lists: Iterable[list[Placed] | UnsetType]) -> list[Placed]:
        def position(item: Placed) -> int:
            params = item.shared_params if isinstance(item, Row) else item.params
            return int(positions.get(dataset_key(item.suite, params), 0))

        return sorted((item for items in lists for item in items or ()), key=position)

    return with_scores(
        Report(
            context,
            _renumbered(in_order(report.benchmarks for report in reports)),
            [failure for report in reports for failure in report.failed],
            [skip for report in reports for skip in report.skipped],
            _comparison(reports, "incomplete" not in context, fail_above) or UNSET,
            {key: code for report in reports for key, code in report.loaded.items()},
            winners=in_order(report.winners for report in reports) or UNSET,
            searches=in_order(report.searches for report in reports) or UNSET,
        )
    )


def part_files(given: Sequence[Path], output: Path | None = None) -> list[Path]:
    found: list[Path] = []
    for path in given:
        inside = (
            f for f in sorted(path.rglob("*.json")) if not output or f.resolve() != output.resolve()
        )
        found += inside if path.is_dir() else [path]
    if not found:
        raise UsageError("there are no parts to merge")
    return found


def merge_files(files: Sequence[Path], fail_above: float | None) -> Report:
    check_parts(parts := [(str(file), read_report(file)) for file in files])
    return merged(parts, fail_above)
