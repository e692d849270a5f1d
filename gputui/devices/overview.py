"""A reading as the screen and `gputui gpus` show it."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from gputui.core.pool import Gpu
from gputui.devices.accounting import DISABLED, NOT_CHOSEN, Accountant, chosen, is_disabled
from gputui.devices.model import Device, Reading
from gputui.devices.waste import Waste
from gputui.model.overview import BookingView, GpuView, ProcessView, Readings
from gputui.settings import Settings


def describe(
    reading: Reading,
    settings: Settings,
    disabled: Collection[str],
    ledger: Mapping[str, Gpu],
    waste: Waste | None = None,
) -> Readings:
    """`ledger` is the scheduler's account of each GPU; with none, no memory counts as ours."""
    usable = {device.id for device in chosen(reading.devices, settings)}
    unaccounted = Reading([device for device in reading.devices if device.id not in ledger])
    ledger = {
        **ledger,
        **{seen.id: Gpu(seen) for seen in Accountant().observe(unaccounted, {}, settings, ())},
    }
    gpus, waste = [], waste or Waste()
    for device in reading.devices:
        off = DISABLED if is_disabled(device, disabled) else None
        gpus.append(_describe(device, ledger[device.id], off if device.id in usable else NOT_CHOSEN, waste))
    return {
        "gpus": gpus,
        "trouble": reading.trouble,
        "simulated": settings.simulate is not None,
        "cpu_percent": reading.cpu_percent,
        "ram_used": reading.ram_used,
        "ram_total": reading.ram_total,
        "taken_at": reading.taken_at,
        "stale": False,
        "notify": settings.notify,
    }


def _describe(device: Device, gpu: Gpu, off: str | None, waste: Waste) -> GpuView:
    used = device.memory_used or 0
    ours = reserved = 0
    jobs = sorted(job.id for job in gpu.tenants.values() if not job.claimant)
    theirs = [(gpu.booking(guest.need), gpu.seen.used.get(guest.id, 0)) for guest in gpu.guests]
    unused = max(0, device.capacity - max(0, gpu.free) - used)
    claimed = min(unused, sum(max(0, booked - taken) for booked, taken in theirs))
    if jobs:
        ours = max(0, used - gpu.seen.others - sum(taken for _, taken in theirs))
        reserved = unused - claimed
    return GpuView(
        index=device.index, id=device.id, uuid=device.uuid, name=device.name, unified=device.unified,
        memory_total=device.memory_total, memory_used=device.memory_used,
        memory_ours=ours, memory_reserved=reserved, memory_others=used - ours,
        utilization=device.utilization, temperature=device.temperature,
        power=device.power, power_limit=device.power_limit, throttle=device.throttle,
        error=device.error, off=off, enabled=off is None, jobs=jobs,
        memory_claimed=claimed,
        booked_by=[BookingView(user=user, memory=mib) for user, mib in gpu.booked_by_users().items()],
        taken_by=gpu.seen.intruder, underused=waste.underused(device),
        processes=[
            ProcessView(
                pid=p.pid, user=p.user, name=p.name, memory=p.memory, job=p.job, compute=p.compute,
                command=p.command, started_at=p.started_at, sm_percent=p.sm_percent,
                idle_seconds=waste.idle_seconds(device, p),
            )
            for p in device.processes
        ],
    )  # fmt: skip
