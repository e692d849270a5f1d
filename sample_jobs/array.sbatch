#!/bin/bash
# A Slurm job array. From this folder: gputui --simulate 2x24G run array.sbatch
#SBATCH --job-name=seeds
#SBATCH --array=0-3%2
#SBATCH --gres=gpu:1
#SBATCH --time=10
#SBATCH --mem=256M

srun python3 train.py --seed "$SLURM_ARRAY_TASK_ID"
