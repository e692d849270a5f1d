"""A reading as the screen and `gputui gpus` show it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from gputui.core.pool import Gpu
from gputui.devices.accounting import DISABLED, NOT_CHOSEN, chosen, is_disabled
from gputui.devices.model import Device, Reading
from gputui.settings import Settings

_COPIED = (
    *("index", "id", "uuid", "name", "memory_total", "memory_used", "utilization", "error"),
    *("temperature", "power", "power_limit", "throttle", "unified"),
)


def describe(
    reading: Reading, settings: Settings, disabled: Collection[str], ledger: Mapping[str, Gpu]
) -> dict[str, Any]:
    """`ledger` is the scheduler's account of each GPU; with none, no memory counts as ours."""
    usable = {device.id for device in chosen(reading.devices, settings)}
    gpus = []
    for device in reading.devices:
        off = DISABLED if is_disabled(device, disabled) else None
        gpus.append(_describe(device, ledger.get(device.id), off if device.id in usable else NOT_CHOSEN))
    return {
        "gpus": gpus,
        "trouble": reading.trouble,
        "driver": reading.driver,
        "simulated": settings.simulate is not None,
        "cpu_percent": reading.cpu_percent,
        "ram_used": reading.ram_used,
        "ram_total": reading.ram_total,
        "taken_at": reading.taken_at,
        "stale": False,
    }


def _describe(device: Device, gpu: Gpu | None, off: str | None) -> dict[str, Any]:
    used = device.memory_used or 0
    ours = reserved = 0
    if gpu and gpu.tenants:
        ours = max(0, used - gpu.seen.others)
        reserved = max(0, device.capacity - max(0, gpu.free) - used)
    return {
        **{key: getattr(device, key) for key in _COPIED},
        "jobs": sorted(gpu.tenants) if gpu else [],
        "enabled": off is None,
        "off": off,
        "memory_ours": ours,
        "memory_reserved": reserved,
        "memory_others": used - ours,
        "taken_by": gpu.seen.intruder if gpu else None,
        "processes": [
            {key: getattr(process, key) for key in ("pid", "user", "name", "memory", "job", "compute")}
            for process in device.processes
        ],
    }
