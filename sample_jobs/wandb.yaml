# A Weights & Biases sweep, run offline. From this folder: gputui --simulate 2x24G run wandb.yaml
program: train.py
method: grid
metric:
  name: val_acc
  goal: maximize
parameters:
  lr:
    values: [1e-1, 1e-2]
  seed:
    min: 0
    max: 1
  steps:
    value: 20
command:
  - ${env}
  - python3
  - ${program}
  - ${args}
