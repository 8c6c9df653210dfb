"""sbatch, srun, squeue, scontrol and scancel, just far enough to run submitit's scripts here."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

COMMANDS = ("sbatch", "srun", "squeue", "scontrol", "scancel")
STATE = Path(os.environ.get("MOCK_SLURM", ""))


def option(name, number):
    return re.search(rf"--{name}=(\S+)", (STATE / f"{number}.sh").read_text("utf-8"))[1]


def start(number):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    env = os.environ | {"SLURM_JOB_ID": number}
    job = subprocess.Popen(
        ["bash", STATE / f"{number}.sh"], env=env, start_new_session=True, **quiet
    )
    (STATE / f"{number}.pid").write_text(str(job.pid), encoding="utf-8")


def process(number):
    return psutil.Process(int((STATE / f"{number}.pid").read_bytes()))


def sbatch(script):
    if b"--partition=nowhere" in (text := Path(script).read_bytes()):
        sys.exit("sbatch: error: invalid partition specified: nowhere")
    if len(list(queued())) >= int(os.environ.get("SBATCH_MOCK_LIMIT", 99)):
        sys.exit("sbatch: error: QOSMaxSubmitJobPerUserLimit")
    number = str(len(list(STATE.glob("*.sh"))) + 1)
    (STATE / f"{number}.sh").write_bytes(text)
    start(number)
    print("Submitted batch job", number)


def srun(*arguments):
    count = option("ntasks-per-node", os.environ["SLURM_JOB_ID"])
    env = os.environ | {"SLURM_NTASKS": count, "SLURM_JOB_NODELIST": "127.0.0.1"}
    command = arguments[arguments.index("--wait=0") + 1 :]
    ranks = [dict.fromkeys(("SLURM_PROCID", "SLURM_LOCALID"), str(r)) for r in range(int(count))]
    for task in [subprocess.Popen(command, env=env | rank) for rank in ranks]:
        task.wait()


def squeue(*_):
    print(*queued(), sep="\n")


def queued():
    for file in STATE.glob("*.pid"):
        with suppress(psutil.NoSuchProcess, ValueError):
            if process(file.stem).status() != psutil.STATUS_ZOMBIE:
                yield f"{file.stem}|None|{option('job-name', file.stem)}"


def scontrol(_requeue, number):
    start(number)


def scancel(*arguments):
    sent = signal.SIGUSR2 if arguments[0] == "--signal=USR2" else signal.SIGKILL
    for number in filter(str.isdigit, arguments):
        for task in process(number).children(recursive=True):
            if "submitit.core._submit" in task.cmdline() and "srun" not in task.cmdline():
                task.send_signal(sent)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
