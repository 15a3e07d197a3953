#!/bin/bash
# Runs a config as a job of its own. From the repository's root, with shapdist's environment active:
#   sbatch deploy/slurm/run.sbatch deploy/slurm/doctor_visits.yaml
#SBATCH --job-name=shapdist
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=04:00:00
# A pre-empted job is queued again, and goes on from its finished shards.
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# SQLite is not safe on a network file system, so our own Prefect server keeps its database on the node.
PREFECT_HOME=$(mktemp -d)
export PREFECT_HOME
trap 'rm -rf "$PREFECT_HOME"' EXIT

shapdist run "$@"
