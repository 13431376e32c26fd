"""What dtrain-asuser looks at before a job is queued, and the files that it makes for one."""

import shutil
import stat
import subprocess

import pytest

from harness import eventually

PROGRAM = "#!/bin/sh\necho ran\n"


def write(path, text=PROGRAM, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    path.chmod(mode)
    return path


@pytest.fixture
def work(daemon):
    write(daemon.work / "train.sh")
    write(daemon.work / "plain.sh", mode=0o644)
    write(daemon.work / "no-shebang", "echo ran\n")
    write(daemon.work / "dos.sh", PROGRAM.replace("\n", "\r\n"))
    write(daemon.work / "dos-env.sh", "#!/usr/bin/env sh\r\n")
    write(daemon.work / "moved.py", "#!/gone/bin/python\n")
    write(daemon.work / "tools/train.py", "print('ran')\n", 0o644)
    write(daemon.work / "bin/python3")
    write(daemon.work / "bin/only-here")
    write(daemon.work / "shadow/only-here", mode=0o644)
    return daemon.work


def refusal(daemon, user=None, **spec):
    result = daemon.try_submit(user=user, **spec)
    assert result.returncode in (1, 2), result.stderr
    assert daemon.ls("--all") == []
    return result.stderr


REFUSED = {
    "unknown program": ({"command": ["no-such-tool"]}, '"no-such-tool" is not found in PATH'),
    "unknown program in a string": ({"command": "A=1 no-such-tool 'a;b' 2>&1"}, "not found"),
    "python3 only": ({"command": ["python"], "env": {"PATH": "bin"}}, 'did you mean "python3"'),
    "no ./": ({"command": ["train.sh"]}, 'write "./train.sh"'),
    "not executable": ({"command": ["./plain.sh"]}, "chmod +x"),
    "directory": ({"command": ["./tools"]}, "is a directory"),
    "slip in the program": ({"command": ["./trian.sh"]}, 'did you mean "./train.sh"'),
    "slip in the script": ({"command": "python tools/trian.py"}, 'did you mean "tools/train.py"'),
    "slip in its folder": ({"command": "python tool/train.py"}, 'did you mean "tools/train.py"'),
    "missing shell script": ({"command": ["bash", "launch.sh"]}, '"launch.sh" does not exist'),
    "missing after cd": ({"command": "cd tools && python eval.py"}, '"eval.py" does not exist'),
    "slip in cd": ({"command": "cd tool && python train.py"}, 'did you mean "tools"'),
    "CRLF": ({"command": ["./dos.sh"]}, "CRLF"),
    "CRLF after env": ({"command": ["./dos-env.sh"]}, "CRLF"),
    "interpreter gone": ({"command": ["./moved.py"]}, '"/gone/bin/python", which is not found'),
    "words in one item": ({"command": ["python tools/train.py"]}, "one string"),
    "slip in workdir": ({"command": ["true"], "workdir": "tool"}, '/tools"?'),
    "workdir is a file": ({"command": ["true"], "workdir": "train.sh"}, "Not a directory"),
    "output is a folder": ({"command": ["true"], "output": "tools"}, "is a directory"),
    "output below a file": ({"command": ["true"], "output": "train.sh/a/b"}, "not a directory"),
    "run_dir is a file": ({"command": ["true"], "run_dir": "train.sh"}, "not a directory"),
    "control characters": ({"command": ["a\x1b[2Jb"]}, "x1b[2Jb"),
}


@pytest.mark.parametrize(("spec", "words"), REFUSED.values(), ids=REFUSED)
def test_job_that_cannot_start_is_refused_with_the_mend(daemon, work, spec, words):
    assert words in refusal(daemon, **spec)


ACCEPTED = {
    "PATH from env": {"command": ["only-here"], "env": {"PATH": "shadow:bin:/usr/bin:/bin"}},
    "PATH from setup": {"command": ["only-here"], "setup": "PATH=$PWD/bin:$PATH"},
    "PATH in the string": {"command": "PATH=bin only-here"},
    "setup changes folder": {"command": ["python", "train.py"], "setup": "cd tools"},
    "cd": {"command": "cd tools && python train.py"},
    "workdir": {"command": ["../train.sh"], "workdir": "tools"},
    "placeholder": {"command": ["./{{name}}.sh"], "name": "train"},
    "variable": {"command": "$TOOL", "env": {"TOOL": "./train.sh"}},
    "glob": {"command": "python tools/t*.py"},
    "builtin": {"command": "source plain.sh"},
    "function": {"command": "go() { echo ran; }; go"},
    "first command may fail": {"command": "no-such-tool; ./train.sh"},
    "fallback": {"command": "no-such-tool || ./train.sh"},
    "asking for a program": {"command": "command -v sh && ./train.sh"},
    "script made first": {"command": "cp train.sh new.sh && bash new.sh"},
    "script in PATH": {"command": "bash only-here", "env": {"PATH": "bin:/usr/bin:/bin"}},
    "script for bash": {"command": ["bash", "plain.sh"]},
    "no #! line": {"command": "./no-shebang"},
    "module": {"command": ["python", "-m", "tools.train"]},
    "new folders": {"command": ["./train.sh"], "output": "a/{{id}}/log", "run_dir": "c/d"},
}


@pytest.mark.parametrize("spec", ACCEPTED.values(), ids=ACCEPTED)
def test_job_that_would_run_is_never_refused(daemon, work, spec):
    assert "ran" in daemon.finish(**spec)


def test_refusal_points_at_the_line_of_the_key(daemon, work):
    write(work / "job.json", '{\n"gpus": 1,\n"command": ["./trian.sh"]\n}')
    assert "job.json:3" in daemon.run("job.json").stderr


def test_checking_changes_nothing(daemon, work):
    before = sorted(work.rglob("*"))
    refusal(daemon, command=["no-such-tool"], output="a/b.log", run_dir="c/d")
    assert sorted(work.rglob("*")) == before


@pytest.mark.parametrize(
    "spec",
    [
        {"command": ["true"], "workdir": "{private}"},
        {"command": ["{private}/train.sh"]},
        {"command": ["bash", "{private}/train.sh"]},
        {"command": ["true"], "output": "{shared}/log"},
        {"command": ["true"], "output": "{shared}/train.sh"},
        {"command": ["true"], "run_dir": "{shared}/runs/a"},
        {"command": ["echo", "{{{{run_dir}}}}"], "workdir": "{shared}"},
    ],
)
def test_checks_have_the_submitters_rights_and_not_roots(daemon, work, owner, spec):
    private = write(work / "private/train.sh").parent
    private.chmod(0o700)

    def fill(value):
        if isinstance(value, list):
            return [fill(word) for word in value]
        return value.format(private=private, shared=work)

    assert "Permission denied" in refusal(daemon, owner, **{k: fill(v) for k, v in spec.items()})


def test_checks_have_the_submitters_other_groups(daemon, work, owner):
    lab = write(work / "lab/train.sh").parent
    shutil.chown(lab, group=owner.extra_group)
    lab.chmod(0o750)
    assert "ran" in daemon.finish(command=["./train.sh"], workdir=lab, user=owner)


def test_show_names_the_program_that_was_found(daemon, work):
    job = daemon.submit(command=["only-here"], env={"PATH": "shadow:bin"})
    assert str(work / "bin/only-here") in daemon.output("show", job)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    ("then", "workdir"),
    [
        (["status"], "tools"),
        (["pack-refs", "--all"], "."),
        (["checkout", "--detach"], "."),
        (["worktree", "add", "../linked"], "../linked"),
    ],
)
def test_show_names_the_git_commit(daemon, work, then, workdir):
    def git(*words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words]
        return subprocess.check_output(command, cwd=work, env=daemon.environment(), text=True)

    git("init")
    git("commit", "--allow-empty", "-m", "Start")
    git(*then)
    job = daemon.submit(command=["true"], workdir=workdir)
    assert git("rev-parse", "HEAD").strip() in daemon.output("show", job, "--json")


def test_default_run_dir_never_adopts_a_folder(daemon, work):
    taken = work / "dtrain-runs/fit-box1-1"
    taken.mkdir(parents=True)
    assert f"{taken}-2\n" in daemon.finish(name="fit", command=["echo", "{{run_dir}}"])
    assert taken.with_name("fit-box1-1-2").is_dir()


def test_files_made_for_a_job_are_its_owners_under_their_umask(daemon, owner, folder):
    work = folder / "own"
    write(work / "conf.yaml", "lr: 3\n")
    shutil.chown(work, owner.name)
    flags = ("--config", "conf.yaml", "--run-dir", "runs/a", "--output", "logs/a.log", "--wait")
    daemon.output("run", *flags, "--", "cat", "{{config}}", user=owner, cwd=work, umask=0o027)

    eventually(
        lambda: (work / "logs/a.log").exists() and "lr: 3" in (work / "logs/a.log").read_text()
    )
    made = [path for top in ("runs", "logs") for path in (work / top, *(work / top).rglob("*"))]
    assert "conf.yaml" in [path.name for path in made]
    for path in made:
        assert path.owner() == owner.name
        assert stat.S_IMODE(path.stat().st_mode) == (0o750 if path.is_dir() else 0o640)


@pytest.mark.parametrize("key", ["run_dir", "output", "workdir"])
def test_a_path_that_starts_with_a_sweep_value_may_lead_anywhere(daemon, owner, key):
    path = "/{{to}}" if key == "workdir" else "{{to}}/{{id}}"
    spec = {"workdir": "/", key: path, "sweep": {"to": [str(owner.home)]}}
    job = daemon.submit(command=["true"], user=owner, **spec)
    assert daemon.wait(job).state == "succeeded"


@pytest.mark.parametrize("key", ["run_dir", "output"])
def test_a_path_may_start_with_the_run_dir_of_a_dependency(daemon, owner, key):
    first = daemon.submit(command=["true"], run_dir="first", user=owner)
    spec = {"workdir": "/", key: "{{after_run_dir}}-{{id}}", "after": [first]}
    assert daemon.wait(daemon.submit(command=["true"], user=owner, **spec)).state == "succeeded"
