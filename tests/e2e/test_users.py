"""What one user can learn about, and do to, another's job."""

import os
import signal
import subprocess

import pytest

from harness import eventually


@pytest.mark.parametrize("action", [["logs"], ["cancel"], ["signal", "TERM"], ["rm"]])
def test_only_the_owner_reads_or_changes_a_job(daemon, owner, stranger, gate, action):
    job = daemon.submit(command="echo private; " + gate.then(), user=owner)
    daemon.await_log(job, "private")
    result = daemon.run(action[0], job, *action[1:], user=stranger)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"job {job} is {owner.name}'s; only its owner" in result.stderr
    gate.open()
    assert daemon.wait(job).state == "succeeded"


def test_others_see_only_a_summary(daemon, owner, stranger):
    spec = {"name": "public", "env": {"A": "hush"}, "command": "docker run hush; exit 42"}
    job = daemon.wait(daemon.submit(user=owner, setup="docker() { :; }", **spec))
    assert job.warnings
    for command in (["show", job.id], ["ls"], ["wait", job.id]):
        result = daemon.run(*command, "--json", user=stranger)
        assert '"public"' in result.stdout
        for private in ("hush", "code 42", '"exit_code": 42', "Docker", str(owner.home)):
            assert private not in result.stdout + result.stderr


def test_the_admin_group_acts_on_any_job(make_daemon, owner, stranger, gate):
    daemon = make_daemon(admin_group=stranger.extra_group, virtual_gpus=1)
    job = daemon.submit(command="echo private; " + gate.then(), user=owner)
    eventually(lambda: "private" in daemon.logs(job, user=stranger))
    daemon.output("cancel", job, user=stranger)
    assert daemon.wait(job).reason == "cancelled by an administrator"


def test_the_state_directory_is_closed_to_users(daemon, owner):
    daemon.finish(command="echo hello", user=owner)
    for path in (daemon.state, daemon.state / "dtrain.db", daemon.state / "jobs"):
        assert path.stat().st_mode & 0o077 == 0
        assert subprocess.run(["test", "-r", path], **owner.popen_options()).returncode == 1


def test_show_masks_secrets_and_the_job_still_gets_them(daemon):
    env = {"HF_TOKEN": "s3cr3t-a", "DB": "postgres://u:s3cr3t-b@db/x", "MAX_TOKENS": "512"}
    job = daemon.wait(daemon.submit(command="echo $HF_TOKEN --api-key s3cr3t-c", env=env))
    assert daemon.logs(job.id) == "s3cr3t-a --api-key s3cr3t-c\n"
    assert "s3cr3t" not in daemon.output("show", job.id) + daemon.output("show", job.id, "--json")
    assert job.spec.env.MAX_TOKENS == "512"


def test_a_name_is_only_ever_text(daemon):
    name = "'); DROP TABLE jobs; -- %s%n"
    daemon.finish(command="true", name=name)
    assert [job.name for job in daemon.ls()] == [name]
    assert daemon.ls("--user", "x' OR '1'='1") == []
    for bad in ("a\x1b]0;title\x07", "a\nforged line", "a\u202eb"):
        assert daemon.try_submit(command="true", name=bad).returncode == 2


def test_a_reason_cannot_forge_log_lines_or_escapes(daemon):
    job = daemon.wait(daemon.submit(command=["x\n\x1b[2Jforged{{id}}"]))
    assert "forged" in job.reason
    assert "\x1b" not in daemon.output("ls") + daemon.output("show", job.id) + daemon.log()
    assert all(line[:2] == "20" for line in daemon.log().splitlines())


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("CUDA_VISIBLE_DEVICES=3 true", "sets CUDA_VISIBLE_DEVICES"),
        (["true", "--gpu_ids", "2", "3"], "picks GPUs by number"),
        (["true", "--device=cuda:3"], "picks GPUs by number"),
        ("true || sudo docker run --gpus all image", "outside the job"),
        (["true", "--device=cuda:0", "--gpu", "{{local_rank}}", "--gpus", "1"], None),
    ],
)
def test_commands_that_escape_their_allocation_are_warned_about(daemon, command, warning):
    result = daemon.try_submit(command=command)
    assert result.returncode == 0, result.stderr
    assert warning in result.stderr if warning else "warning" not in result.stderr


@pytest.mark.parametrize(
    ("spec", "warning"),
    [
        ({"command": "true", "max_restarts": 1}, 'without "resume"'),
        ({"command": "true || torchrun t.py", "grace": "5m"}, "kills its workers 30 s after"),
        ({"command": "true || torchrun --shutdown_timeout 300 t.py", "grace": "5m"}, None),
    ],
)
def test_recovery_that_would_not_work_is_warned_about(daemon, spec, warning):
    result = daemon.try_submit(**spec)
    assert warning in result.stderr if warning else "warning" not in result.stderr


def test_a_limit_that_cannot_be_enforced_is_not_silently_ignored(make_daemon):
    daemon = make_daemon(cgroup="none", virtual_gpus=1)
    result = daemon.try_submit(command="true", memory="1G", cpus=2)
    assert '"memory" is not enforced' in result.stderr
    assert '"cpus" is not enforced' in result.stderr
    checkups = {checkup.name: checkup for checkup in daemon.doctor()}
    for name in ("cgroups", "cpu limit", "memory limit", "private ports"):
        assert checkups[name].health == "off"
        assert checkups[name].mend


def test_reload_takes_good_settings_and_keeps_them_over_bad_ones(daemon, gate):
    def reload(expected, **settings):
        daemon.settings.update(settings)
        daemon.command()
        os.kill(daemon.process.pid, signal.SIGHUP)
        eventually(lambda: expected in daemon.log())

    daemon.submit(command=gate.then())
    reload("reloaded", max_queued_jobs=1)
    reload("max_queued_jobs must be a whole number", max_queued_jobs="lots")
    reload("a new node_name needs a restart", max_queued_jobs=5, node_name="box2")
    assert "max_queued_jobs allows no more" in daemon.try_submit(command="true").stderr
