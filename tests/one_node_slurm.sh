#!/usr/bin/env bash
# Starts a Slurm of one node on loopback, for tests/jobs/test_slurm.py. It needs root, and Debian's
# slurmctld, slurmd, slurm-client and munge. The partition `urgent` pre-empts the default one.
#
#   bash tests/one_node_slurm.sh /tmp/slurm
#   SLURM_CONF=/tmp/slurm/slurm.conf TREEBIAS_TEST_SLURM=1 pytest tests/jobs/test_slurm.py
#   SLURM_CONF=/tmp/slurm/slurm.conf scontrol shutdown; kill "$(cat /tmp/slurm/munged.pid)"
set -euo pipefail
mkdir -p "$1"/{state,spool}
dir="$(cd "$1" && pwd)"
host="$(hostname -s)"

head -c 1024 /dev/urandom > "$dir/munge.key"
chmod 600 "$dir/munge.key"
munged --force --key-file "$dir/munge.key" --socket "$dir/munge.socket" \
  --pid-file "$dir/munged.pid" --log-file "$dir/munged.log" --seed-file "$dir/munged.seed"

cat > "$dir/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$dir/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES PriorityTier=1 State=UP
PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
CONF
export SLURM_CONF="$dir/slurm.conf"
slurmctld
slurmd
