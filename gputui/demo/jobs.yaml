# The first trial runs alone and is measured; the rest are packed by its peak.
# The widest networks need more than that later on, run out of memory, and are requeued with more room.
jobs:
  - name: prepare
    command: echo 'The data are three spirals, which each trial draws for itself.'
    gpus: 0
  - name: baseline
    command: python train.py --lr 0.05 --width 4
  - name: spirals
    command: python train.py --lr {lr} --width {width}
    matrix: {width: [8, 32, 16], lr: [0.003, 0.01, 0.03, 0.1, 3]}
    gpu_memory: auto
    metric: val_loss:min
    after: prepare
  - name: report
    command: echo 'The sweep is over. Press w for its leaderboard, or a to add a job.'
    gpus: 0
    after_any: spirals
