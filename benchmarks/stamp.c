/* stamp FILE MILLISECONDS: appends when it began and when it ended, with that long a sleep between. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **words) {
    double began = now();
    FILE *file = count == 3 ? fopen(words[1], "a") : NULL;
    if (!file) return 1;
    usleep(1000 * atoi(words[2]));
    fprintf(file, "%.6f %.6f\n", began, now());
    return fclose(file);
}
