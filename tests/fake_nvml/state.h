/* Reads the state file, and defines how a call of fake_nvml.c begins. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef unsigned int uint;
typedef unsigned long long u64;
typedef void *Handle;

enum { OK = 0, UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6,
       INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9, VERSION_MISMATCH = 25, UNKNOWN = 999 };
enum { MAX_GPUS = 64, MAX_MIGS = 7, MAX_RECORDS = 4096, MAX_FIELDS = 32 };
#define MIB (1024.0 * 1024.0)
#define NA (-1.0) /* a value written as "na" */
#define STRUCT_VERSION(type, n) ((uint)sizeof(type) | (n) << 24)

/* Layouts as in pynvml.py. */
typedef struct { u64 total, free, used; } Memory;
typedef struct { uint version; u64 total, reserved, free, used; } MemoryV2;
typedef struct { uint gpu, memory; } Utilization;
typedef struct { uint version, sensor; int temperature; } Temperature;
typedef struct { uint pid; u64 used; uint gpu_instance, compute_instance; } Process;
typedef struct { uint pid; u64 time; uint sm, memory, encoder, decoder; } Sample;
typedef struct { char legacy_id[16]; uint domain, bus, device, id, subsystem; char bus_id[32]; } Pci;

/* ---- Records: one line each, `kind key=value key="a value"` ---- */

typedef struct { char *kind, *key[MAX_FIELDS], *value[MAX_FIELDS]; int count; } Record;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int init_count;
static char *state_text;
static Record records[MAX_RECORDS]; /* the state file's, then the jobs'; each owns `kind` */
static int state_count, record_count;

#define EACH(r, name) \
    for (const Record *r = records; r < records + record_count; r++) if (!strcmp(r->kind, name))

static const char *text(const Record *r, const char *key, const char *fallback) {
    for (int i = r ? r->count : 0; i-- > 0;)
        if (!strcmp(r->key[i], key)) return r->value[i];
    return fallback;
}

static double number(const Record *r, const char *key, double fallback) {
    const char *value = text(r, key, NULL);
    return !value ? fallback : !strcmp(value, "na") ? NA : strtod(value, NULL);
}

/* Cuts *cursor at the first of `stops` and returns the part before it. */
static char *cut(char **cursor, const char *stops) {
    char *start = *cursor, *end = start + strcspn(start, stops);
    *cursor = *end ? end + 1 : end;
    *end = 0;
    return start;
}

static void drop_records(int keep) {
    while (record_count > keep) free(records[--record_count].kind);
}

static void add_records(const char *source, const char *only_kind) {
    while (*(source += strspn(source, " \t\r\n")) && record_count < MAX_RECORDS) {
        size_t length = strcspn(source, "\r\n");
        char *p = strndup(source, length);
        source += length;
        Record r = {.kind = cut(&p, " \t")};
        while (*(p += strspn(p, " \t")) && *p != '#' && r.count < MAX_FIELDS) {
            r.key[r.count] = cut(&p, "= \t");
            int quoted = *p == '"';
            p += quoted;
            r.value[r.count++] = cut(&p, quoted ? "\"" : " \t");
        }
        if (*r.kind == '#' || (only_kind && strcmp(r.kind, only_kind))) free(r.kind);
        else records[record_count++] = r;
    }
}

/* The whole file as a string to free, or NULL if it is missing or empty. */
static char *read_file(const char *path) {
    FILE *file = path ? fopen(path, "re") : NULL;
    char *content = NULL;
    size_t size = 0;
    if (!file) return NULL;
    if (getdelim(&content, &size, 0, file) < 0) { free(content); content = NULL; }
    fclose(file);
    return content;
}

/* Compares content, since mtime misses quick rewrites. An empty file is taken to be
 * in the middle of a rewrite, so the previous state stands. */
static void load_state(void) {
    char *content = read_file(getenv("FAKE_NVML_STATE"));
    if (!content || (state_text && !strcmp(content, state_text))) { free(content); return; }
    free(state_text);
    state_text = content;
    drop_records(0);
    add_records(content, NULL);
    state_count = record_count;
}

static int is_running(const char *pid) {
    char path[300];
    snprintf(path, sizeof path, "/proc/%s/stat", pid);
    char *stat = read_file(path), *name_end = stat ? strrchr(stat, ')') : NULL;
    int running = name_end && name_end[1] && !strchr("ZX", name_end[2]);
    free(stat);
    return running;
}

/* Adds the proc records of live jobs. Record pointers into the state file stay valid. */
static void load_jobs(void) {
    const char *folder = getenv("FAKE_NVML_PROCS");
    DIR *dir = folder ? opendir(folder) : NULL;
    drop_records(state_count);
    if (!dir) return;
    for (struct dirent *entry; (entry = readdir(dir));) {
        const char *pid = entry->d_name;
        if (pid[strspn(pid, "0123456789")] || !is_running(pid)) continue;
        char path[4096];
        snprintf(path, sizeof path, "%s/%s", folder, pid);
        char *content = read_file(path);
        if (content) add_records(content, "proc");
        free(content);
    }
    closedir(dir);
}

/* ---- Devices. A handle encodes (gpu, mig slot), so it survives a reload. ---- */

typedef struct { int gpu, mig; const Record *self, *parent; } Device; /* mig < 0: whole GPU */

static Handle handle_of(int gpu, int mig) { return (Handle)(uintptr_t)((gpu + 1) << 8 | (mig + 1)); }
static int gpu_of(Handle h) { return (int)((uintptr_t)h >> 8) - 1; }
static int mig_of(Handle h) { return (int)((uintptr_t)h & 255) - 1; }

static const Record *find_gpu(int gpu) {
    if (gpu >= 0 && gpu < MAX_GPUS)
        EACH(r, "gpu") if (number(r, "index", NA) == gpu) return r;
    return NULL;
}

static const Record *find_mig(int gpu, int slot) {
    EACH(r, "mig") if (number(r, "gpu", NA) == gpu && slot-- == 0) return r;
    return NULL;
}

static const Record *driver(void) {
    EACH(r, "driver") return r;
    return NULL;
}

static int mig_enabled(Device d) { return find_mig(d.gpu, 0) || number(d.parent, "mig", 0) > 0; }

static int runs_on(const Record *proc, Device d) {
    return number(proc, "gpu", NA) == d.gpu && (d.mig < 0 || number(proc, "mig", NA) == d.mig);
}

/* ---- Entering a call ---- */

/* A rule's `call` is a glob, tried with and without the symbol's version suffix. */
static int rule_applies(const Record *rule, const char *call, int gpu, int mig) {
    static const char *const suffixes[] = {"_v2", "_v3", "WithFlags", "V"};
    const char *pattern = text(rule, "call", "*");
    if (text(rule, "gpu", NULL) && number(rule, "gpu", NA) != gpu) return 0;
    if (number(rule, "mig", mig) != mig) return 0;
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        char full[160];
        snprintf(full, sizeof full, "%s%s", pattern, suffixes[i]);
        if (!fnmatch(full, call, 0)) return 1;
    }
    return !fnmatch(pattern, call, 0);
}

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
static void unlock_on_return(int *unused) { (void)unused; unlock(); }
__attribute__((constructor)) static void survive_fork(void) { pthread_atfork(lock, unlock, unlock); }

/* Sleeps without the lock, so that a slow call holds up only its own thread. */
static int apply_rules(const char *call, int gpu, int mig) {
    long ms = 0;
    EACH(r, "delay") if (rule_applies(r, call, gpu, mig)) ms += (long)number(r, "ms", 0);
    if (ms > 0) {
        struct timespec left = {ms / 1000, ms % 1000 * 1000000};
        unlock();
        while (nanosleep(&left, &left)) {}
        lock();
        load_state();
    }
    EACH(r, "fail") if (rule_applies(r, call, gpu, mig)) return (int)number(r, "code", UNKNOWN);
    return OK;
}

static int enter(const char *call, int gpu, int mig) {
    lock();
    if (!init_count && strncmp(call, "nvmlInit", 8)) return UNINITIALIZED;
    load_state();
    return state_text ? apply_rules(call, gpu, mig) : DRIVER_NOT_LOADED;
}

#define ENTER(gpu, mig) \
    __attribute__((cleanup(unlock_on_return))) int status = enter(__func__, gpu, mig); \
    if (status) return status

/* Like ENTER, and defines `d` from the handle `h`. */
#define DEVICE(valid_arguments) \
    ENTER(gpu_of(h), mig_of(h)); \
    Device d = {gpu_of(h), mig_of(h), NULL, find_gpu(gpu_of(h))}; \
    d.self = d.mig < 0 ? d.parent : find_mig(d.gpu, d.mig); \
    if (!d.parent || !d.self || !(valid_arguments)) return INVALID_ARGUMENT

static int put_text(const char *value, char *out, uint size) {
    if (!out) return INVALID_ARGUMENT;
    if (strlen(value) >= size) return INSUFFICIENT_SIZE;
    strcpy(out, value);
    return OK;
}

/* A field of a whole GPU; MIG slices and "na" values are Not Supported. */
static int put_field(Device d, const char *key, double fallback, double scale, uint *out) {
    double value = number(d.self, key, fallback);
    if (d.mig >= 0 || value < 0) return NOT_SUPPORTED;
    *out = (uint)(value * scale + 0.5);
    return OK;
}
