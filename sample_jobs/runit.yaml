# A RunIt file. From this folder: gputui --simulate 2x24G run runit.yaml
gpu:
  - {id: 0, memory: 8192}  # MiB that these jobs may use on that GPU
  - {id: 1, memory: 8192}
job:
  - name: fast
    command: python3 train.py --lr 0.1
    num_gpus: 1
    memory: 4096
  - name: slow
    command: python3 train.py --lr 0.001
    num_gpus: 1
    memory: 4096
  - name: wide
    command: python3 train.py --lr 0.01
    num_gpus: 2
