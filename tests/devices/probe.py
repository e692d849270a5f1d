"""Takes a reading through the real binding for each request, in a process that has the stand-in library."""

import pickle
import sys

from gputui.devices.nvml import NvmlSource
from gputui.devices.sampler import Observer

if __name__ == "__main__":
    observer = Observer(NvmlSource())
    while sys.stdin.buffer.peek(1):
        roots = pickle.load(sys.stdin.buffer)
        pickle.dump(observer.read(roots.copy), sys.stdout.buffer)
        sys.stdout.buffer.flush()
