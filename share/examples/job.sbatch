#!/bin/bash
#SBATCH --ntasks=2
#SBATCH --time=60
# sbatch job.sbatch ./legacy ARGUMENTS...
export FTSHIM_SYNC_INTERVAL=5m
srun --mpi=pmi2 --kill-on-bad-exit ftshim run -- "$@"
