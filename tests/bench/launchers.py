"""dtrain and its peers: how each is set up, and how it is asked for the same things."""

import secrets
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from processes import Failure, Place

from harness import BUILD, Daemon, eventually
from harness.host import scratch_cgroup

SLOTS = 8
NO_OP = "/bin/true"
ENV = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LANG": "C.UTF-8",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
}


class Launcher(Place):
    """Whatever one starts is ended by the stack that it is given."""

    name: str
    programs: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()  # how the names of the processes that stay begin

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        super().__init__(folder, ENV | {"HOME": str(folder), "TMPDIR": str(folder)})
        self.set_up(stack)

    @classmethod
    def is_installed(cls) -> bool:
        return all(shutil.which(program, path=ENV["PATH"]) for program in cls.programs)

    def set_up(self, stack: ExitStack) -> None:
        pass

    def job(self, ranks: int, command: Sequence[str], *options: str) -> list[str]:
        """The command line that runs these ranks to their end. `options` are the launcher's."""
        raise NotImplementedError

    def many_jobs(self, count: int) -> str:
        """A shell script that runs no-op jobs, SLOTS at a time, to their end."""
        return f"seq {count} | xargs -P {SLOTS} -I @ {shlex.join(self.job(1, [NO_OP]))}"


class Dtrain(Launcher):
    name = "dtrain"
    servers = ("dtrain",)
    client = str(BUILD / "bin/dtrain-submit")

    def set_up(self, stack: ExitStack) -> None:
        cgroup = stack.enter_context(scratch_cgroup())
        if cgroup is None:
            raise Failure("no cgroup can be made here")
        settings = {"cgroup": cgroup, "virtual_gpus": SLOTS, "log_limit": "unlimited"}
        self.daemon = Daemon(BUILD, self.folder, **settings)
        stack.callback(self.daemon.close)
        self.daemon.start()
        self.env["DTRAIN_SOCKET"] = str(self.daemon.socket)
        if cgroup.name not in self.daemon.finish(command=["cat", "/proc/self/cgroup"]):
            raise Failure(f"jobs do not run in cgroups:\n{self.daemon.log()}")

    def submit(self, ranks: int, command: Sequence[str], *options: str) -> list[str]:
        size = [f"--gpus={ranks}", f"--ranks={ranks}"]
        return [self.client, "run", *size, *options, "--", *command]

    def job(self, ranks: int, command: Sequence[str], *options: str) -> list[str]:
        return self.submit(ranks, command, "--wait", *options)

    def many_jobs(self, count: int) -> str:
        submit = shlex.join(self.submit(1, [NO_OP]))
        return f"{shlex.quote(self.client)} wait $(for i in $(seq {count}); do {submit}; done)"

    def sweep(self, count: int, *options: str) -> list[str]:
        seeds = ",".join(map(str, range(count)))
        return self.submit(1, [NO_OP], f"--sweep=seed={seeds}", *options)

    def last_job(self) -> int:
        return int(self.daemon.ls("--limit=1")[0].id)


class Shell(Launcher):
    name = "shell"

    def job(self, ranks: int, command: Sequence[str], *options: str) -> list[str]:
        numbers = " ".join(map(str, range(ranks)))
        script = (
            f"export WORLD_SIZE={ranks} MASTER_ADDR=127.0.0.1 MASTER_PORT=29400; "
            f'for r in {numbers}; do RANK=$r "$@" & pids="$pids $!"; done; '
            "for pid in $pids; do wait $pid || exit; done"
        )
        return ["sh", "-c", script, "sh", *command]

    def many_jobs(self, count: int) -> str:
        return f"seq {count} | xargs -P {SLOTS} -n 1 {NO_OP}"


class TaskSpooler(Shell):
    """It knows nothing of ranks, so its job is the shell's loop."""

    name = "task-spooler"
    programs = servers = ("tsp",)

    def set_up(self, stack: ExitStack) -> None:
        self.env |= {"TS_SOCKET": str(self.folder / "socket"), "TS_SLOTS": str(SLOTS)}
        self.time(["tsp"])
        stack.callback(self.time, ["tsp", "-K"])

    def job(self, ranks: int, command: Sequence[str], *options: str) -> list[str]:
        return ["tsp", "-f", "-N", str(ranks), *super().job(ranks, command)]

    def many_jobs(self, count: int) -> str:
        # It cannot wait for all jobs, so the last one asks for every slot.
        last = f"tsp -f -N {SLOTS} {NO_OP}"
        return f"for i in $(seq {count - 1}); do tsp {NO_OP}; done; {last}; tsp -C"


class Mpirun(Launcher):
    name = "mpirun"
    programs = ("mpirun", "ompi_info")

    def job(self, ranks: int, command: Sequence[str], *options: str) -> list[str]:
        allow = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        no_pause = ["--mca", "odls_base_sigkill_timeout", "0"]
        return ["mpirun", *allow, *no_pause, "-n", str(ranks), *options, *command]

    def many_jobs(self, count: int) -> str:
        # Those that share a session folder remove it under each other.
        job = shlex.join(self.job(1, [NO_OP], "--mca", "orte_tmpdir_base", f"{self.folder}/@"))
        return f"seq {count} | xargs -P {SLOTS} -I @ {job}"


class Torchrun(Launcher):
    name = "torchrun"

    def job(self, ranks: int, command: Sequence[str], *options: str) -> list[str]:
        # Old releases look at their ranks every 5 s unless told otherwise.
        usual = [f"--nproc_per_node={ranks}", "--monitor_interval=0.1", "--no_python"]
        return [sys.executable, "-m", "torch.distributed.run", *usual, *options, *command]


class Srun(Launcher):
    """A Slurm of one node, tuned to start jobs at once, with no accounting and no cgroups."""

    name = "srun"
    programs = ("srun", "slurmctld", "slurmd", "munged")
    servers = ("slurm", "munged")

    def set_up(self, stack: ExitStack) -> None:
        folder = self.folder
        template = Path(__file__).with_name("slurm.conf").read_text()
        (folder / "slurm.conf").write_text(template.format(folder=folder, slots=SLOTS))
        self.env["SLURM_CONF"] = str(folder / "slurm.conf")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={folder}/munge.{end}" for option, end in files.items()]
        servers = Place(folder / "servers", self.env)
        stack.enter_context(servers.started(["munged", "--foreground", *options]))
        eventually((folder / "munge.socket").exists, "munged")
        stack.enter_context(servers.started(["slurmctld", "-D"]))
        eventually(lambda: "UP" in self.ask("scontrol", "ping"), "slurmctld")
        stack.enter_context(servers.started(["slurmd", "-D"]))
        eventually(lambda: self.ask("sinfo", "--noheader", "--format=%T") == "idle", "slurmd")

    def ask(self, *command: str) -> str:
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout.strip()

    def job(self, ranks: int, command: Sequence[str], *options: str) -> list[str]:
        return ["srun", f"--ntasks={ranks}", "--kill-on-bad-exit", *options, *command]


LAUNCHERS = {kind.name: kind for kind in (Dtrain, Shell, TaskSpooler, Mpirun, Srun, Torchrun)}
