#!/bin/bash
#SBATCH --ntasks=2
#SBATCH --time=60
# sbatch job.sbatch ./legacy ARGUMENTS...
# Where the site's MpiDefault does not suit, set SLURM_MPI_TYPE: pmi2 for MPICH, pmix for Open MPI.
srun --kill-on-bad-exit ftshim run -- "$@"
