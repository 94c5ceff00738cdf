#!/bin/bash
# HPL on every GPU of a Slurm job. xhpl picks each rank's GPU and threads itself.
#
#   sbatch [SBATCH OPTIONS] slurm-example.sbatch [XHPL OPTIONS]
#
# Set XHPL to the program's path if it is not on PATH, and SLURM_MPI_TYPE if your MPI needs another
# plugin than pmix (`srun --mpi=list`).
#
#SBATCH --job-name=xhpl
#SBATCH --output=xhpl-%j.out
#SBATCH --time=01:00:00
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --mem=0
# One rank for each GPU: keep these two equal.
#SBATCH --gres=gpu:4
#SBATCH --ntasks-per-node=4

# Unbound, each rank moves next to its GPU and takes its share of the cores there.
exec srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpu-bind=none --kill-on-bad-exit \
  "${XHPL:-xhpl}" --auto --timeout 5m --json "xhpl-$SLURM_JOB_ID.json" "$@"
