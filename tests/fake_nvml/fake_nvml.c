/* A stand-in for libnvidia-ml.so.1, driven by a text file. See README.md for the format.
 *
 * Every entry point starts with ENTER or DEVICE, which take the one global lock (released
 * when the function returns), re-read the state if it changed and apply delay/fail records.
 */
#include "state.h"

/* ---- Library and system ---- */

int nvmlInit_v2(void) { ENTER(-1, -1); init_count++; return OK; }
int nvmlInitWithFlags(uint flags) { ENTER(-1, -1); init_count++; return OK; }
int nvmlShutdown(void) { ENTER(-1, -1); init_count--; return OK; }

const char *nvmlErrorString(int code) {
    static const char *const names[] = {
        [0] = "Success", [1] = "Uninitialized", [2] = "Invalid Argument", [3] = "Not Supported",
        [4] = "Insufficient Permissions", [6] = "Not Found", [7] = "Insufficient Size",
        [9] = "Driver Not Loaded", [10] = "Timeout", [13] = "Function Not Found",
        [15] = "GPU is lost", [16] = "GPU requires reset", [18] = "Driver/library version mismatch",
        [25] = "Argument version mismatch"};
    return (size_t)code < sizeof names / sizeof *names && names[code] ? names[code] : "Unknown Error";
}

int nvmlSystemGetDriverVersion(char *out, uint size) {
    ENTER(-1, -1);
    return put_text(text(driver(), "version", "570.133.20"), out, size);
}

#define CUDA_VERSION(name) int name(int *out) { \
    ENTER(-1, -1); \
    if (!out) return INVALID_ARGUMENT; \
    *out = (int)number(driver(), "cuda", 12080); \
    return OK; }
CUDA_VERSION(nvmlSystemGetCudaDriverVersion)
CUDA_VERSION(nvmlSystemGetCudaDriverVersion_v2)

/* ---- Finding and naming devices ---- */

int nvmlDeviceGetCount_v2(uint *out) {
    ENTER(-1, -1);
    if (!out) return INVALID_ARGUMENT;
    for (*out = 0; find_gpu((int)*out);) ++*out;
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(uint index, Handle *out) {
    ENTER((int)index, -1);
    if (!out || !find_gpu((int)index)) return INVALID_ARGUMENT;
    *out = handle_of((int)index, -1);
    return OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Handle *out) {
    ENTER(-1, -1);
    if (!uuid || !out) return INVALID_ARGUMENT;
    for (int gpu = 0; find_gpu(gpu); gpu++)
        for (int mig = -1; mig < MAX_MIGS; mig++) {
            const char *own = text(mig < 0 ? find_gpu(gpu) : find_mig(gpu, mig), "uuid", NULL);
            if (!own || strcmp(own, uuid)) continue;
            *out = handle_of(gpu, mig);
            EACH(r, "fail") if (rule_applies(r, __func__, gpu, mig)) return (int)number(r, "code", UNKNOWN);
            return OK;
        }
    return NOT_FOUND;
}

int nvmlDeviceGetIndex(Handle h, uint *out) { DEVICE(out); *out = (uint)(d.mig < 0 ? d.gpu : d.mig); return OK; }
int nvmlDeviceGetUUID(Handle h, char *out, uint size) { DEVICE(out); return put_text(text(d.self, "uuid", ""), out, size); }

int nvmlDeviceGetName(Handle h, char *out, uint size) {
    DEVICE(out);
    return put_text(text(d.self, "name", text(d.parent, "name", "NVIDIA GPU")), out, size);
}

int nvmlDeviceGetPciInfo_v3(Handle h, Pci *out) {
    DEVICE(out);
    *out = (Pci){.bus = (uint)(int)number(d.parent, "bus", d.gpu + 1) & 255, .id = 0x10DE};
    snprintf(out->legacy_id, sizeof out->legacy_id, "0000:%02X:00.0", out->bus);
    snprintf(out->bus_id, sizeof out->bus_id, "00000000:%02X:00.0", out->bus);
    return OK;
}

int nvmlDeviceGetCudaComputeCapability(Handle h, int *major, int *minor) {
    DEVICE(major && minor);
    return sscanf(text(d.parent, "cc", "8.0"), "%d.%d", major, minor) == 2 ? OK : NOT_SUPPORTED;
}

/* ---- Memory and load ---- */

static int read_memory(Device d, MemoryV2 *out) {
    double total = number(d.self, "total", NA), reserved = number(d.self, "reserved", 0);
    double used = number(d.self, "extra", 0);
    if (total < 0 || reserved < 0 || used < 0) return NOT_SUPPORTED;
    load_jobs();
    EACH(r, "proc") if (runs_on(r, d) && number(r, "mem", 0) > 0) used += number(r, "mem", 0);
    if (reserved > total) reserved = total;
    if (used > total - reserved) used = total - reserved;
    out->total = (u64)(total * MIB);
    out->reserved = (u64)(reserved * MIB);
    out->used = (u64)(used * MIB);
    out->free = out->total - out->reserved - out->used;
    return OK;
}

int nvmlDeviceGetMemoryInfo(Handle h, Memory *out) { /* v1 counts reserved memory as used */
    DEVICE(out);
    MemoryV2 m = {0};
    int result = read_memory(d, &m);
    *out = (Memory){m.total, m.free, m.used + m.reserved};
    return result;
}

int nvmlDeviceGetMemoryInfo_v2(Handle h, MemoryV2 *out) {
    DEVICE(out);
    return out->version == STRUCT_VERSION(MemoryV2, 2) ? read_memory(d, out) : VERSION_MISMATCH;
}

int nvmlDeviceGetBAR1MemoryInfo(Handle h, Memory *out) { /* nvitop needs it for MIG slices */
    DEVICE(out);
    double total = number(d.self, "total", NA);
    if (total < 0) return NOT_SUPPORTED;
    *out = (Memory){(u64)(total * MIB), (u64)(total * MIB), 0};
    return OK;
}

int nvmlDeviceGetUtilizationRates(Handle h, Utilization *out) {
    DEVICE(out);
    if (mig_enabled(d) || put_field(d, "util", 0, 1, &out->gpu)) return NOT_SUPPORTED;
    load_jobs();
    EACH(r, "proc") if (runs_on(r, d) && number(r, "util", 0) > 0) out->gpu += (uint)number(r, "util", 0);
    if (out->gpu > 100) out->gpu = 100;
    return put_field(d, "memutil", out->gpu / 2, 1, &out->memory);
}

/* ---- Sensors and settings ---- */

#define FIELD(name, key, fallback, scale) \
    int name(Handle h, uint *out) { DEVICE(out); return put_field(d, key, fallback, scale, out); }
FIELD(nvmlDeviceGetPowerUsage, "power", NA, 1000)
FIELD(nvmlDeviceGetPowerManagementLimit, "limit", NA, 1000)
FIELD(nvmlDeviceGetPowerManagementDefaultLimit, "limit", NA, 1000)
FIELD(nvmlDeviceGetEnforcedPowerLimit, "limit", NA, 1000)
FIELD(nvmlDeviceGetFanSpeed, "fan", NA, 1)
FIELD(nvmlDeviceGetPerformanceState, "pstate", 0, 1)
FIELD(nvmlDeviceGetComputeMode, "mode", 0, 1)
FIELD(nvmlDeviceGetPersistenceMode, "persistence", 1, 1)
FIELD(nvmlDeviceGetDisplayActive, "display", 0, 1)
FIELD(nvmlDeviceGetDisplayMode, "display", 0, 1)
FIELD(nvmlDeviceGetMinorNumber, "minor", d.gpu, 1)

int nvmlDeviceGetPowerManagementLimitConstraints(Handle h, uint *low, uint *high) {
    DEVICE(low && high);
    put_field(d, "limit", NA, 1000.0 / 3, low);
    return put_field(d, "limit", NA, 1000, high);
}

int nvmlDeviceGetTemperature(Handle h, uint sensor, uint *out) {
    DEVICE(out && sensor == 0);
    return put_field(d, "temp", NA, 1, out);
}

int nvmlDeviceGetTemperatureV(Handle h, Temperature *out) {
    DEVICE(out && out->sensor == 0);
    if (out->version != STRUCT_VERSION(Temperature, 1)) return VERSION_MISMATCH;
    return put_field(d, "temp", NA, 1, (uint *)&out->temperature);
}

/* Millijoules: `energy` if given, otherwise as if `power` had been drawn since boot. */
int nvmlDeviceGetTotalEnergyConsumption(Handle h, u64 *out) {
    DEVICE(out);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double joules = number(d.self, "energy", number(d.self, "power", NA) * (now.tv_sec + now.tv_nsec / 1e9));
    if (d.mig >= 0 || joules < 0) return NOT_SUPPORTED;
    *out = (u64)(joules * 1000);
    return OK;
}

#define CLOCK(name) int name(Handle h, uint type, uint *out) { \
    DEVICE(out && type < 4); \
    return put_field(d, type == 2 ? "memclock" : "clock", NA, 1, out); }
CLOCK(nvmlDeviceGetClockInfo)
CLOCK(nvmlDeviceGetMaxClockInfo)

#define THROTTLE(name) int name(Handle h, u64 *out) { \
    DEVICE(out); \
    uint bits = 0; \
    int result = put_field(d, "throttle", 0, 1, &bits); \
    *out = bits; \
    return result; }
THROTTLE(nvmlDeviceGetCurrentClocksThrottleReasons)
THROTTLE(nvmlDeviceGetCurrentClocksEventReasons)

int nvmlDeviceGetPcieThroughput(Handle h, uint counter, uint *out) {
    DEVICE(out && counter < 2);
    return put_field(d, "pcie", 0, 1, out);
}

/* ---- Processes ---- */

/* NVML's two-step protocol: *count is the room offered, and comes back as the room needed. */
static int finish_list(uint found, uint room, uint *count) {
    *count = found;
    return found > room ? INSUFFICIENT_SIZE : OK;
}

static int list_processes(Device d, char type, uint *count, Process *out) {
    uint found = 0, room = out ? *count : 0;
    load_jobs();
    EACH(r, "proc") {
        if (!runs_on(r, d) || !strchr(text(r, "type", "C"), type) || found++ >= room) continue;
        double mem = number(r, "mem", 0);
        int mig = (int)number(r, "mig", NA);
        out[found - 1] = (Process){(uint)(long)number(r, "pid", 0), mem < 0 ? ~0ULL : (u64)(mem * MIB),
                                   mig < 0 ? ~0U : (uint)mig + 1, mig < 0 ? ~0U : 0};
    }
    return finish_list(found, room, count);
}

#define PROCESSES(name, type) \
    int name##_v2(Handle h, uint *count, Process *out) { DEVICE(count); return list_processes(d, type, count, out); } \
    int name##_v3(Handle h, uint *count, Process *out) { DEVICE(count); return list_processes(d, type, count, out); }
PROCESSES(nvmlDeviceGetComputeRunningProcesses, 'C')
PROCESSES(nvmlDeviceGetGraphicsRunningProcesses, 'G')
PROCESSES(nvmlDeviceGetMPSComputeRunningProcesses, 'M')

int nvmlDeviceGetProcessUtilization(Handle h, Sample *out, uint *count, u64 since) {
    DEVICE(count);
    if (mig_enabled(d)) return NOT_SUPPORTED;
    uint found = 0, room = out ? *count : 0;
    load_jobs();
    EACH(r, "proc") {
        double util = number(r, "util", 0);
        if (!runs_on(r, d) || util <= 0 || found++ >= room) continue;
        out[found - 1] = (Sample){(uint)(long)number(r, "pid", 0), (u64)time(NULL) * 1000000,
                                  (uint)util, (uint)util / 2, 0, 0};
    }
    return found ? finish_list(found, room, count) : NOT_FOUND;
}

/* ---- MIG ---- */

int nvmlDeviceGetMigMode(Handle h, uint *current, uint *pending) {
    DEVICE(current && pending);
    if (d.mig >= 0 || (!mig_enabled(d) && number(d.self, "mig", NA) < 0)) return NOT_SUPPORTED;
    *current = *pending = (uint)mig_enabled(d);
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Handle h, uint slot, Handle *out) {
    DEVICE(out && d.mig < 0 && slot < MAX_MIGS);
    if (!mig_enabled(d)) return NOT_SUPPORTED;
    if (!find_mig(d.gpu, (int)slot)) return NOT_FOUND;
    *out = handle_of(d.gpu, (int)slot);
    return OK;
}

int nvmlDeviceGetMaxMigDeviceCount(Handle h, uint *out) { DEVICE(out); *out = mig_enabled(d) ? MAX_MIGS : 0; return OK; }
int nvmlDeviceIsMigDeviceHandle(Handle h, uint *out) { DEVICE(out); *out = d.mig >= 0; return OK; }
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Handle h, Handle *out) { DEVICE(out && d.mig >= 0); *out = handle_of(d.gpu, -1); return OK; }
int nvmlDeviceGetGpuInstanceId(Handle h, uint *out) { DEVICE(out); *out = (uint)d.mig + 1; return d.mig < 0 ? NOT_SUPPORTED : OK; }
int nvmlDeviceGetComputeInstanceId(Handle h, uint *out) { DEVICE(out); *out = 0; return d.mig < 0 ? NOT_SUPPORTED : OK; }

/* ---- Topology ---- */

static int share(const Record *a, const Record *b, const char *key, double fallback) {
    return number(a, key, fallback) >= 0 && number(a, key, fallback) == number(b, key, fallback);
}

int nvmlDeviceGetTopologyCommonAncestor(Handle h, Handle other, uint *out) {
    DEVICE(out && find_gpu(gpu_of(other)));
    const Record *peer = find_gpu(gpu_of(other));
    *out = peer == d.parent ? 0                       /* INTERNAL */
         : share(d.parent, peer, "switch", NA) ? 10   /* SINGLE */
         : share(d.parent, peer, "numa", 0) ? 40 : 50; /* NODE, SYSTEM */
    return OK;
}

int nvmlDeviceGetP2PStatus(Handle h, Handle other, uint capability, uint *out) {
    DEVICE(out && find_gpu(gpu_of(other)));
    *out = share(d.parent, find_gpu(gpu_of(other)), "nvlink", NA) ? 0 : 5; /* OK, NOT_SUPPORTED */
    return OK;
}

/* ---- Present, so that monitors see Not Supported instead of Function Not Found ---- */

#define UNSUPPORTED(name) int name(Handle h) { DEVICE(1); return NOT_SUPPORTED; }
UNSUPPORTED(nvmlDeviceGetDecoderUtilization)
UNSUPPORTED(nvmlDeviceGetDriverModel)
UNSUPPORTED(nvmlDeviceGetDriverModel_v2)
UNSUPPORTED(nvmlDeviceGetEncoderUtilization)
UNSUPPORTED(nvmlDeviceGetFieldValues)
UNSUPPORTED(nvmlDeviceGetNvLinkState)
UNSUPPORTED(nvmlDeviceGetSerial)
UNSUPPORTED(nvmlDeviceGetTemperatureThreshold)
UNSUPPORTED(nvmlDeviceGetTotalEccErrors)
