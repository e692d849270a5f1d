#!/usr/bin/env python3
"""Act as a GPU job: hold MIB on every visible fake device for SECONDS."""

import argparse
import fcntl
import os
import re
import sys
import time
from pathlib import Path


def read_records(path, kind):
    """The `kind` lines of a state file, as dicts."""
    lines = (line.split(None, 1) for line in path.read_text().splitlines())
    fields = (re.findall(r'#.*|(\w+)=("[^"]*"|\S*)', w[-1]) for w in lines if w[:1] == [kind])
    return [{key: value.strip('"') for key, value in pairs if key} for pairs in fields]


def mib(record, key):
    value = record.get(key, "na")
    return 0.0 if value == "na" else float(value)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except (OSError, IndexError):
        return False


def visible_devices(state):
    """Apply CUDA_VISIBLE_DEVICES as CUDA does. Each device gains `gpu` and `slot` keys."""
    gpus = {g["index"]: dict(g, gpu=g["index"], slot=None) for g in read_records(state, "gpu")}
    slices = []
    for mig in read_records(state, "mig"):
        slices.append(dict(mig, slot=str(sum(s["gpu"] == mig["gpu"] for s in slices))))
    chosen = []
    for entry in os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(gpus)).split(","):
        entry = entry.strip()
        if entry.startswith(("GPU-", "MIG-")):
            found = [d for d in [*gpus.values(), *slices] if d.get("uuid", "").startswith(entry)]
        else:
            found = [gpus[entry]] if entry in gpus else []
        if len(found) != 1:
            break  # an invalid entry ends the list
        if found[0] in chosen:
            return []  # a duplicate voids it
        chosen += found
    # One MIG slice hides everything else; a split GPU stands for its first slice.
    parts = [s for d in chosen for s in slices if s["gpu"] == d["gpu"] and d["slot"] in (None, s["slot"])]
    return parts[:1] or chosen


def size(amount):
    return f"{amount / 1024:.2f} GiB" if amount > 1024 else f"{amount:.2f} MiB" if amount else "0 bytes"


def check_room(ordinal, device, procs, wanted):
    """Exit as a PyTorch program would if `device` cannot take the job."""
    here = [p for p in procs if p.get("gpu") == device["gpu"] and device["slot"] in (None, p.get("mig"))]
    mode = device.get("mode")
    if mode == "2" or (mode == "3" and any("C" in p.get("type", "C") for p in here)):
        sys.exit("RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable")
    if device.get("total", "na") == "na":
        return  # unified memory: no known limit
    capacity = mib(device, "total") - mib(device, "reserved")
    free = max(0, capacity - mib(device, "extra") - sum(mib(p, "mem") for p in here))
    if wanted > free:
        sys.exit(
            f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {size(wanted)}. "
            f"GPU {ordinal} has a total capacity of {size(capacity)} of which {size(free)} is free. "
            "Of the allocated memory 0 bytes is allocated by PyTorch, and 0 bytes is reserved by "
            "PyTorch but unallocated."
        )


def allocate(state, folder, wanted, util):
    """Check and register under one lock, so that racing jobs cannot both take the same memory."""
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        devices = visible_devices(state)
        if not devices:
            sys.exit("RuntimeError: No CUDA GPUs are available")
        procs = read_records(state, "proc")
        for path in folder.glob("[0-9]*"):
            if path.name != str(os.getpid()) and is_running(path.name):
                procs += read_records(path, "proc")
            else:
                path.unlink()
        lines = []
        for ordinal, device in enumerate(devices):
            check_room(ordinal, device, procs, wanted)
            mig = f" mig={device['slot']}" if device["slot"] else ""
            lines.append(f"proc gpu={device['gpu']}{mig} pid={os.getpid()} mem={wanted} util={util} type=C\n")
        (folder / ".new").write_text("".join(lines))
        (folder / ".new").rename(folder / str(os.getpid()))
    return devices


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mib", metavar="MIB", type=int)
    parser.add_argument("seconds", metavar="SECONDS", type=float)
    parser.add_argument(
        "--after", metavar="S", type=float, default=0, help="wait S seconds before allocating"
    )
    parser.add_argument("--util", metavar="PERCENT", type=int, default=90, help="load to add (default 90)")
    args = parser.parse_args()
    if min(args.mib, args.seconds, args.after, args.util) < 0:
        parser.error("values must not be negative")
    state, folder = os.environ.get("FAKE_NVML_STATE"), os.environ.get("FAKE_NVML_PROCS")
    if not state or not folder or not os.path.isfile(state):
        parser.error("set FAKE_NVML_STATE to a state file and FAKE_NVML_PROCS to a directory")
    os.makedirs(folder, exist_ok=True)
    time.sleep(args.after)
    devices = allocate(Path(state), Path(folder), args.mib, args.util)
    print(f"holding {args.mib} MiB on", ",".join(d.get("uuid", d["gpu"]) for d in devices), flush=True)
    time.sleep(args.seconds)


if __name__ == "__main__":
    main()
