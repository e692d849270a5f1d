# The first trial runs alone and is measured; the rest are packed by its peak.
# The widest networks need more than that later on, run out of memory, and are requeued with more room.
# Trials that trail are pruned, and the search homes in on the rates that work.
jobs:
  - name: baseline
    command: python train.py --lr 0.05 --width 6 --epochs 100
    gpu_memory: 7G
  - name: two-gpus
    command: python train.py --lr 0.05 --width 24 --epochs 20
    gpus: 2
  - name: spirals
    command: python train.py --lr {lr} --width {width}
    range: {lr: 1e-4:3:log}
    matrix: {width: [8, 12, 16, 32]}
    count: 36
    seed: 1
    search: bayes
    early_stop: asha
    max_parallel: 6
    gpu_memory: auto
    metric: val_loss:min
  - name: report
    command: echo 'The sweep is over. Press w on a trial for its leaderboard, or a to add a job.'
    gpus: 0
    after_any: spirals
