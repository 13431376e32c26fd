"""A new job from an old one."""

import json

import pytest

PRINT_ARGUMENTS = ["python", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
AWKWARD_WORDS = ["--lr", "it's", "$(touch ran); `x`", "", "two\nlines"]


def rerun(daemon, job, *words, **options):
    """Rerun a job, which must succeed, and return the log of the new job's rank 0."""
    new = int(daemon.output("rerun", job, "--wait", *words, **options))
    assert new != job
    return daemon.logs(new, "--rank", 0)


def planned(daemon, job, *flags):
    return json.loads(daemon.output("rerun", job, "--dry-run", *flags))


def test_the_surroundings_are_the_old_jobs_not_the_callers(daemon, folder):
    job = daemon.submit(
        command='echo "$OLD,$NEW,$HF_TOKEN,$LR,$PWD"',
        env={"HF_TOKEN": "unmasked", "LR": 1},
        client_env={"OLD": "kept"},
    )
    log = rerun(daemon, job, "--set", "env.LR=2", env={"OLD": "no", "NEW": "no"}, cwd=folder)
    assert log == f"kept,,unmasked,2,{daemon.work}\n"


def test_the_config_is_the_old_copy_until_it_is_named_again(daemon):
    config = daemon.work / "a.yaml"
    config.write_text("old\n")
    job = daemon.submit(command=["cat", "{{config}}"], config="a.yaml")
    config.unlink()
    assert rerun(daemon, job) == "old\n"
    config.write_text("new\n")
    assert rerun(daemon, job, "--set", "config=a.yaml") == "new\n"
    assert rerun(daemon, job, "--set", "config=null", "--set", "command=echo none") == "none\n"


def test_defaults_follow_a_changed_key_and_stated_values_stay(daemon):
    plain = daemon.submit(command=["true"], gpus=2)
    assert planned(daemon, plain, "--set", "gpus=4")["ranks"] == 4
    assert planned(daemon, plain, "--gpu-ids", "1-3")["ranks"] == 3
    stated = daemon.submit(command=["true"], gpus=1, ranks=3)
    assert planned(daemon, stated, "--set", "gpus=4")["ranks"] == 3
    assert planned(daemon, stated) == json.loads(daemon.output("show", stated, "--json"))["spec"]


def test_more_gpus_do_not_start_a_spawning_script_several_times(daemon):
    (daemon.work / "a.py").write_text("def main():\n    mp.spawn(print, nprocs=2)\n")
    job = daemon.submit(command=["python", "a.py"])
    refused = daemon.run("rerun", job, "--gpus", 2)
    assert (refused.returncode, '"launch"' in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    "command", [PRINT_ARGUMENTS, f"cd . && python -c '{PRINT_ARGUMENTS[2]}'\n"]
)
def test_more_arguments_arrive_as_they_were_typed(daemon, command):
    job = daemon.submit(command=command)
    assert json.loads(rerun(daemon, job, "--", *AWKWARD_WORDS)) == AWKWARD_WORDS
    assert not (daemon.work / "ran").exists()


def test_only_resume_keeps_the_folder_and_its_checkpoints(daemon):
    job = daemon.submit(
        command='echo "from $@"; touch {{run_dir}}/{{id}}.pt',
        resume={"checkpoint": "{{run_dir}}/*.pt", "args": ["{{checkpoint}}"]},
    )
    run_dir = daemon.wait(job).run_dir
    assert rerun(daemon, job) == "from \n"
    assert rerun(daemon, job, "--resume") == f"from {run_dir}/{job}.pt\n"
    resumed = daemon.show(daemon.ls()[-1].id)
    assert (resumed.run_dir, resumed.attempt_list[0].checkpoint) == (run_dir, f"{run_dir}/{job}.pt")


def test_a_running_job_cannot_be_resumed(daemon, gate):
    job = daemon.submit(command=gate.then())
    assert daemon.run("rerun", job, "--resume").returncode != 0
    assert len(daemon.ls()) == 1


def test_another_users_job_cannot_be_rerun(daemon, owner, stranger):
    job = daemon.submit(command=["true"], env={"A": "private"}, user=owner)
    refused = daemon.run("rerun", job, "--dry-run", user=stranger)
    assert (refused.returncode, refused.stdout) == (1, "")
