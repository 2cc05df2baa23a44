"""Git repositories for the tests of revisions."""

import subprocess


def git(project, *arguments):
    identity = ["-c", "user.name=kernelmark", "-c", "user.email=kernelmark@example.invalid"]
    command = ["git", *identity, "-c", "protocol.file.allow=always", *map(str, arguments)]
    return subprocess.run(command, cwd=project.folder, check=True, capture_output=True).stdout


def commit_all(project, message="Kernels"):
    if not (project.folder / ".git").exists():
        git(project, "init")
        project.write(".git/info/exclude", "cache\nreports\nout.*\nbuild\n*.log\n")
    git(project, "add", ".")
    git(project, "commit", "--allow-empty", "-m", message)
    return git(project, "rev-parse", "HEAD").decode().strip()


def outcomes(comparison):
    return {c["name"].split("/")[1]: c["verdict"] or c["status"] for c in comparison["cases"]}
