#!/bin/bash
#SBATCH --job-name=ice
#SBATCH --ntasks-per-node=1
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -e
PATH="$PATH:.venv/bin" exec ice "$@"
