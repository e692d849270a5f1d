#!/bin/bash
# Runs a command against a throw-away Slurm cluster whose nodes each have 2 fake GPUs and 16 shards.
# The partition `gpu` has n1 and n2. So that tests can run side by side, n3 is there to fail, n4 to be
# preempted, and each of the licences turn0 to turn63 lets one job run at a time.
#
#     bash tests/slurm/slurm_up.sh .venv/bin/pytest tests/slurm
#
# Needs root, and: apt-get install --no-install-recommends slurm-wlm iproute2
# The cluster has namespaces of its own, with only loopback, so it reaches nothing else, and every
# daemon and job ends with the command. EXTRA_CONF is appended to slurm.conf.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
[ "$(id -u)" = 0 ] || { echo "slurm_up.sh: must run as root" >&2; exit 1; }

if [ "${1:-}" != --inside ]; then
    folder=$(mktemp -d "${TMPDIR:-/tmp}/slurm.XXXXXX")
    trap 'rm -rf "$folder"' EXIT
    unshare --net --uts --mount --pid --fork --mount-proc --kill-child bash "$0" --inside "$folder" "$@"
    exit
fi

folder=$2
shift 2
unset "${!SLURM@}" "${!SBATCH_@}" "${!SQUEUE_@}" "${!SCANCEL_@}" "${!SINFO_@}"
export THROW_AWAY_SLURM=$folder SLURM_CONF=$folder/slurm.conf
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # getaddrinfo(AI_ADDRCONFIG) ignores 127.0.0.1
hostname localhost
mount -t tmpfs -o ro none /sys/fs/cgroup # so that Slurm cannot touch the real ones

mkdir "$folder"/{state,n1,n2,n3,n4,dev}
ln -s /dev/null "$folder/dev/gpu0" # with plain files, Slurm sets no CUDA_VISIBLE_DEVICES
ln -s /dev/zero "$folder/dev/gpu1"
printf 'Name=gpu File=%s/dev/gpu[0-1]\nName=shard Count=16\n' "$folder" >"$folder/gres.conf"
echo CgroupPlugin=cgroup/v1 >"$folder/cgroup.conf" # no plugin uses it, but it stops the search for v2
cat >"$SLURM_CONF" <<CONF
ClusterName=throwaway
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
SlurmctldPidFile=$folder/controller.pid
SlurmdPidFile=$folder/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=2
MinJobAge=4
Licenses=$(seq -s, -f turn%g 0 63)
GresTypes=gpu,shard
NodeName=DEFAULT CPUs=8 RealMemory=8000 Gres=gpu:2,shard:16
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002
NodeName=n3 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17003
NodeName=n4 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17004
PartitionName=gpu Nodes=n[1-2] Default=YES
PartitionName=frail Nodes=n3
PartitionName=scavenger Nodes=n4
PartitionName=urgent Nodes=n4 PriorityTier=2
${EXTRA_CONF:-}
CONF

wait_until() {
    until eval "$1"; do
        ((SECONDS < 60)) || { tail -n 20 "$folder"/*.log >&2; exit 1; }
        sleep 0.05
    done
}
slurmctld -D -c >"$folder/controller.log" 2>&1 &
wait_until "ss -Hltn 'sport = :6817' | grep -q ."
for node in n1 n2 n3 n4; do slurmd -D -N $node >"$folder/$node.log" 2>&1 & done
wait_until '[ "$(timeout 2 sinfo -hN -o "%N %t" 2>/dev/null | sort -u | grep -c " idle$")" = 4 ]'
disown -a

# This shell stays as process 1: it reaps orphans, and its exit kills all the rest.
"${@:-bash}"
exit
