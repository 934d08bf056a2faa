#!/usr/bin/env bash
# Share the folds among several processes on this machine, over loopback.
#
#   launch/local.sh [--dry-run] PROCESSES --config=final --workdir=runs/first ...
#
# PYTHON (default: python) has gbvvc-jax installed.
set -euo pipefail

dry_run=
if [[ ${1:-} == --dry-run ]]; then dry_run=1 && shift; fi
if [[ ! ${1:-} =~ ^[1-9][0-9]*$ ]]; then echo "usage: $0 [--dry-run] PROCESSES [FLAG ...]" >&2 && exit 2; fi
processes=$1 && shift
cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
# A free port: a process that reached another job's coordinator would abort that job.
port=$("${PYTHON:-python}" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')

pids=()
trap 'kill -TERM "${pids[@]}" 2>/dev/null; wait; exit 143' INT TERM
for ((process = 0; process < processes; process++)); do
  command=("${PYTHON:-python}" -m gbvvc_jax.main
    "--config.runtime.cpu_devices=$(((cores + processes - 1) / processes))" "$@"
    "--config.runtime.coordinator=127.0.0.1:$port"
    "--config.runtime.processes=$processes" "--config.runtime.process=$process")
  if [[ $dry_run ]]; then
    printf '%q ' "${command[@]}" && echo
  else
    "${command[@]}" &
    pids+=($!)
  fi
done

status=0
for pid in ${pids[@]+"${pids[@]}"}; do wait "$pid" || status=$((status ? status : $?)); done
exit "$status"
