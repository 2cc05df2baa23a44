"""A real Slurm cluster of two one-CPU nodes, on loopback and in a folder of its own."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import time

PATH = f"{os.environ['PATH']}:/usr/sbin"
IS_INSTALLED = all(shutil.which(name, path=PATH) for name in ("slurmctld", "slurmd", "sbatch"))


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def _configuration(folder):
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    control, *ports = _free_ports(3)
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": control,
        **dict.fromkeys(("SlurmUser", "SlurmdUser"), user),
        "AuthType": "auth/none",
        "CredType": "cred/none",
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SelectType": "select/cons_tres",
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "ReturnToService": 2,
        "MailProg": "/bin/true",
        "StateSaveLocation": folder / "state",
        "SlurmctldPidFile": folder / "control.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "SlurmdSpoolDir": folder / "%n",
    }
    node = f"NodeHostname={host} NodeAddr=127.0.0.1 CPUs=1"
    return [
        *(f"{key}={value}" for key, value in settings.items()),
        *(f"NodeName={name} {node} Port={port}" for name, port in zip("ab", ports, strict=True)),
        "PartitionName=main Nodes=a,b Default=YES MaxTime=60",
    ]


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def running(folder):
    """SLURM_CONF must already name `folder`/slurm.conf."""
    (folder / "slurm.conf").write_text("\n".join(_configuration(folder)) + "\n")
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for name, *flags in (["slurmctld", "-i"], ["slurmd", "-Na"], ["slurmd", "-Nb"]):
            command = [shutil.which(name, path=PATH), "-D", *flags]
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.kill)
        wait_for(lambda: ask("sinfo", "--noheader", "--Node", "--format=%t") == ["idle"] * 2)
        stack.callback(ask, "scancel", "--me")
        yield
