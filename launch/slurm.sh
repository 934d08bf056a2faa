#!/usr/bin/env bash
# A Slurm job with one process per node, which uses all of the node's GPUs.
# The workdir must be on a file system that all nodes share.
#
#   sbatch --nodes=2 --gpus-per-node=4 launch/slurm.sh --config=final --workdir=runs/first ...
#   launch/slurm.sh --dry-run ...
#
# Two minutes before the time limit it saves and requeues itself. A requeued job resumes.
#SBATCH --job-name=gbvvc
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

dry_run=
if [[ ${1:-} == --dry-run ]]; then dry_run=1 && shift; fi
command=(srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-8}" "${PYTHON:-python}" -m gbvvc_jax.main "$@"
  --config.runtime.coordinator=auto)
if [[ $dry_run ]]; then printf '%q ' "${command[@]}" && echo && exit; fi

# Without --batch or --full, scancel signals the running step and not this script.
trap 'scancel --signal=TERM "$SLURM_JOB_ID"; wait; scontrol requeue "$SLURM_JOB_ID"; exit' USR1
"${command[@]}" &
wait $!
