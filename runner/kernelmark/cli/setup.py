"""The commands that describe and prepare a machine."""

from pathlib import Path

import click


@click.command()
def info() -> None:
    """Describe the machine and the back ends, and what any missing one needs."""
    from kernelmark.runs.survey import survey

    for heading, facts in survey().items():
        click.secho(heading, bold=True)
        for name, value in facts.items():
            click.echo(f"  {name:<18} {value}")


@click.command()
def init() -> None:
    """Write the shipped suites.yaml here, unless there is one."""
    from kernelmark.system.installed import write_shipped_suite

    write_shipped_suite(Path("suites.yaml"))
    click.echo("Wrote suites.yaml. Next: bench run suites.yaml")


@click.command()
def schema() -> None:
    """Print the JSON Schema of suite files, for editors."""
    import json

    from kernelmark.suite.schema import suite_schema

    click.echo(json.dumps(suite_schema(), indent=2))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and flags in a shell."""
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "bench", "_BENCH_COMPLETE", f"{shell}_source")
