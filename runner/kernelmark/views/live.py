"""A run as it goes: tables on standard output, progress on standard error."""

from __future__ import annotations

import datetime
import time
from collections.abc import Iterable
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from kernelmark.report.model import Section
from kernelmark.report.observer import Observer
from kernelmark.report.searches import Search
from kernelmark.views.explanations import explanation_sheets
from kernelmark.views.searches import leader_board
from kernelmark.views.sheets import section_sheet
from kernelmark.views.terminal import plain, print_sheet, results_console, table_of

_SECONDS_BETWEEN_REDRAWS = 0.2
_SECONDS_BETWEEN_LOG_LINES = 10.0


class _Bar(Progress):
    board: RenderableType | None = None  # Shown below it.

    def get_renderables(self) -> Iterable[RenderableType]:
        return *super().get_renderables(), *filter(None, [self.board])


class ProgressView(Observer):
    def __init__(self) -> None:
        self._console = results_console(is_stderr=True)
        # No thread of its own: it would take a core from the kernels.
        self._bar = _Bar(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._console.is_interactive,
        )
        self._task = self._bar.add_task("", total=1, left="")
        self._start = self._last_shown = time.monotonic()
        self._fraction = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._hide_bar()

    def _hide_bar(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def began(self, activity: str) -> None:
        self._hide_bar()
        self._console.print(plain(activity, "dim"), soft_wrap=True)

    def ended(self) -> None:
        self._hide_bar()

    def progressed(self, fraction: float, activity: str) -> None:
        now = time.monotonic()
        if fraction < self._fraction - 0.5:
            self._start = now  # A second phase has begun.
        self._fraction = fraction
        pause = _SECONDS_BETWEEN_LOG_LINES if self._bar.disable else _SECONDS_BETWEEN_REDRAWS
        if now - self._last_shown < pause:
            return
        self._last_shown = now
        left = "estimating time left"
        if fraction > 0.02:
            seconds = round((now - self._start) * (1 - fraction) / fraction)
            left = f"{datetime.timedelta(seconds=seconds)} left"
        if self._bar.disable:
            self._console.print(plain(f"{activity}: {fraction:.0%} done, {left}"))
        else:
            self._bar.update(self._task, completed=fraction, description=activity, left=left)
            self._bar.start()
            self._bar.refresh()


class LiveView(ProgressView):
    def __init__(self, results: Console, time_unit: str | None, is_dry_run: bool) -> None:
        super().__init__()
        self._results, self._time_unit, self._is_dry_run = results, time_unit, is_dry_run

    def ranked(self, search: Search) -> None:
        sheet = leader_board(search, self._time_unit)
        heading = f"{sheet.title} {sheet.subtitle}"
        if self._bar.disable:
            first = " in ".join(cell.text for line in sheet.lines[:1] for cell in line.cells)
            self._console.print(plain(f"{heading}; leading: {first or 'none'}"), soft_wrap=True)
        else:
            self._bar.board = Group(plain(heading, "bold"), table_of(sheet))
            self._bar.start()
            self._bar.refresh()

    def finished(self, section: Section) -> None:
        self._hide_bar()
        self._bar.board = None
        results = section_sheet(section, self._time_unit, self._is_dry_run)
        for sheet in (results, *explanation_sheets(section.rows)):
            print_sheet(self._results, sheet)
            self._results.print()
