"""A job's "notify" command: when it runs, with what, and what becomes of one that fails."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import ROOT, alive, eventually

KEEP = "cat > draft.{{id}} && mv draft.{{id}} $DTRAIN_EVENT.{{id}}"


def told(folder, job, event="end"):
    path = folder / f"{event}.{job}"
    eventually(path.exists, f"the {event} of job {job} to be told")
    return path.read_text()


def failure_of(daemon, job):
    warnings = eventually(lambda: [text for text in daemon.show(job).warnings if "notify" in text])
    assert f"warning: {warnings[0]}" in daemon.output("show", job, "--json").replace('\\"', '"')
    return warnings[0]


def test_the_command_reads_what_show_says_of_the_ended_job(daemon):
    job = daemon.submit(command="exit 3", notify=KEEP)
    text = told(daemon.work, job)
    assert json.loads(text)["exit_code"] == 3
    assert text == daemon.output("show", job, "--json")


def test_it_runs_as_the_owner_with_their_environment_in_the_workdir(daemon, owner):
    job = daemon.submit(
        command="true",
        name="a; b",
        env={"B": "job"},
        notify=f"echo $(id -u) $A $B {{{{name}}}} $DTRAIN_JOB_ID | {{ {KEEP}; }}",
        user=owner,
        client_env={"A": "shell"},
    )
    assert told(owner.home, job) == f"{owner.uid} shell job a; b {job}\n"
    (owner.home / f"end.{job}").unlink()


def test_it_gets_no_file_that_the_daemon_inherited(make_daemon):
    daemon = make_daemon(start=False)
    plain = daemon.command
    daemon.command = lambda: ["sh", "-c", 'exec "$@" 9</dev/zero', "sh", *plain()]
    job = daemon.start().submit(command="true", gpus=0, notify=f"ls -l /dev/fd/ | {{ {KEEP}; }}")
    listing = told(daemon.work, job)
    assert "pipe:" in listing
    assert "/dev/zero" not in listing


def test_a_job_cancelled_in_the_queue_is_told_of(daemon, gate):
    job = daemon.submit(command="true", after=daemon.submit(command=gate.then()), notify=KEEP)
    daemon.output("cancel", job)
    assert json.loads(told(daemon.work, job))["state"] == "cancelled"


def test_an_end_while_the_daemon_is_down_is_told_by_the_next(daemon, gate):
    job = daemon.submit(command="echo up; " + gate.then(), notify=KEEP)
    daemon.await_log(job, "up")
    daemon.kill()
    gate.open()
    daemon.start()
    assert json.loads(told(daemon.work, job))["state"] == "succeeded"


def test_a_hang_is_told_of_and_a_failure_then_leaves_the_job_running(make_daemon):
    daemon = make_daemon(virtual_gpus=1, hang_warning="1s")
    daemon.finish(command="mkfifo go")
    job = daemon.submit(command=["cat", "go"], notify=KEEP + "; [ $DTRAIN_EVENT = end ]")
    assert "it may hang" in json.loads(told(daemon.work, job, "hang"))["warnings"][-1]
    assert "hang: the command exited with 1" in failure_of(daemon, job)
    (daemon.work / "go").write_text("on\n")
    assert json.loads(told(daemon.work, job))["state"] == "succeeded"


def test_a_failure_is_a_warning_and_secrets_stay_masked(daemon):
    job = daemon.submit(command="true", notify="TOKEN=hunter2; seq 99999; echo no route; exit 7")
    assert failure_of(daemon, job).endswith("the command exited with 7: no route")
    assert daemon.show(job).state == "succeeded"
    shown = daemon.output("show", job, "--json")
    assert "TOKEN=********" in shown
    assert "hunter2" not in shown


def test_a_slow_command_is_ended_with_all_that_it_started(make_daemon):
    daemon = make_daemon(virtual_gpus=1, notify_timeout="3s")
    job = daemon.submit(command="true", notify="(setsid sleep 600 & echo $! > pid); sleep 600")
    assert "killed after 3s" in failure_of(daemon, job)
    assert not alive(int((daemon.work / "pid").read_text()))


def test_a_user_has_four_commands_at_a_time(daemon, gate):
    count = "touch on.{{id}}; ls on.* | wc -l >> counts; " + gate.then("rm on.{{id}}; " + KEEP)
    jobs = [daemon.submit(command="true", gpus=0, notify=count) for _ in range(6)]
    daemon.output("wait", *jobs)
    eventually(lambda: len(list(daemon.work.glob("on.*"))) >= 4)
    daemon.finish(command="true")
    gate.open()
    for job in jobs:
        told(daemon.work, job)
    assert max(map(int, (daemon.work / "counts").read_text().split())) == 4


def test_a_gang_is_told_of_once_on_its_owners_box(cluster, folder):
    box = cluster[0]
    notify = f"hostname >> {folder}/boxes; {KEEP}"
    job = box.submit(command="true", nodes=3, notify=notify)
    assert json.loads(told(box.work, job))["state"] == "succeeded"
    cluster.await_idle()
    assert (folder / "boxes").read_text() == "box1\n"


def test_the_webhook_example_posts_the_outcome(daemon):
    posts = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    shutil.copytree(ROOT / "examples/notify", daemon.work, dirs_exist_ok=True)
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        job = int(daemon.output("job.json", env={"WEBHOOK_URL": url}))
        eventually(lambda: posts, "the webhook's call")
    assert posts == [{"text": f"job {job} (tell-me) failed: {daemon.show(job).reason}"}]
