#!/usr/bin/env bash
# Run on every host of an existing Cloud TPU slice. It copies nothing: each host needs gbvvc-jax[tpu],
# and the data and workdir on a mount that all hosts share and that locks files, such as Filestore.
#
#   launch/tpu.sh [--dry-run] TPU_NAME ZONE --config=final --workdir=/mnt/shared/runs/first ...
#
# After a preemption, the same command resumes.
set -euo pipefail

dry_run=
if [[ ${1:-} == --dry-run ]]; then dry_run=1 && shift; fi
if (($# < 2)); then echo "usage: $0 [--dry-run] TPU_NAME ZONE [FLAG ...]" >&2 && exit 2; fi
name=$1 zone=$2 && shift 2

# Quoted once more, for the shell on the hosts.
remote=$(printf '%q ' "${PYTHON:-python3}" -m gbvvc_jax.main "$@" --config.runtime.coordinator=auto)
command=(gcloud compute tpus tpu-vm ssh "$name" --zone="$zone" --worker=all --command="$remote")
if [[ $dry_run ]]; then printf '%q ' "${command[@]}" && echo && exit; fi
exec "${command[@]}"
