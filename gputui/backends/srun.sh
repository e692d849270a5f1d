#!/bin/sh
# Stands in for srun where an sbatch script runs without Slurm: drops the options and runs the command once.
while [ $# -gt 0 ]; do
    case $1 in
        --) shift; break ;;
        -[ACDGJNceinoptwx] | --account | --chdir | --constraint | --cpu-bind | --cpus-per-gpu | --cpus-per-task | \
        --error | --export | --gpu-bind | --gpus | --gpus-per-node | --gpus-per-task | --gres | --job-name | \
        --mem | --mem-per-cpu | --mem-per-gpu | --mpi | --nodelist | --nodes | --ntasks | --ntasks-per-node | \
        --output | --partition | --qos | --time) shift 2 ;;
        -*) shift ;;
        *) break ;;
    esac
done
exec "$@"
