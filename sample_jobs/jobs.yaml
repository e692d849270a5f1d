# gputui's own format. From this folder: gputui --simulate 2x24G run jobs.yaml
defaults:
  timeout: 10m

jobs:
  - name: prepare
    command: echo "the data is ready"
    gpus: 0

  - name: train
    command: python3 train.py --lr {lr} --seed {seed}
    matrix:
      lr: [1e-1, 1e-2, 1e-3]
      seed: 0..1
    gpu_memory: 6G
    metric: val_acc:max
    after: prepare

  # Each of these waits for the two train jobs that have its lr.
  - name: report
    command: [echo, "both seeds are done for lr {lr}"]
    matrix:
      lr: [1e-1, 1e-2, 1e-3]
    gpus: 0
    after: train
