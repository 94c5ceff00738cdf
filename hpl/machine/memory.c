#include "hpl/machine/memory.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PATH_BYTES = 4096 };

/* The number after `key` at the start of a line of the file, or NAN. */
static double number_in(const char *folder, const char *name, const char *key) {
  char text[PATH_BYTES + 64];
  snprintf(text, sizeof text, "%s/%s", folder, name);
  FILE *file = fopen(text, "r");
  double value = NAN;
  while (file && isnan(value) && fgets(text, sizeof text, file)) {
    if (strncmp(text, key, strlen(key)) != 0) continue;
    char *end;
    double number = strtod(text + strlen(key), &end);
    if (end > text + strlen(key)) value = number;
  }
  if (file) fclose(file);
  return value;
}

typedef struct {
  const char *mount, *limit, *usage, *active_cache, *inactive_cache;
} CgroupFiles;

static const CgroupFiles VERSION_2 = {"/sys/fs/cgroup", "memory.max", "memory.current",
                                      "active_file ", "inactive_file "};
static const CgroupFiles VERSION_1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                      "memory.usage_in_bytes", "total_active_file ",
                                      "total_inactive_file "};

/* A limit may be set at any level above. Cached files count as free: the kernel drops them first.
 * fmin and fmax pass over the NAN of a file that is missing or says "max". */
static double free_in_cgroup(const char *root, const CgroupFiles *files, const char *path) {
  char folder[PATH_BYTES];
  snprintf(folder, sizeof folder, "%.1024s%s%.2048s", root, files->mount, path);
  const char *top = folder + strlen(root) + strlen(files->mount);
  double least = INFINITY;
  for (char *end = folder + strlen(folder); end && end >= top; end = strrchr(folder, '/')) {
    *end = '\0';
    double used = number_in(folder, files->usage, "") -
                  fmax(0, number_in(folder, "memory.stat", files->active_cache)) -
                  fmax(0, number_in(folder, "memory.stat", files->inactive_cache));
    least = fmin(least, number_in(folder, files->limit, "") - fmax(0, used));
  }
  return least;
}

double host_memory_free(const char *root) {
  double least = 1024 * number_in(root, "proc/meminfo", "MemAvailable:");
  if (isnan(least)) least = (double)sysconf(_SC_AVPHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  char line[PATH_BYTES];
  snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
  FILE *file = fopen(line, "r");
  while (file && fgets(line, sizeof line, file)) { /* NUMBER:CONTROLLERS:PATH */
    line[strcspn(line, "\n")] = '\0';
    char *controllers = strchr(line, ':');
    char *path = controllers ? strchr(controllers + 1, ':') : NULL;
    if (!path) continue;
    bool unified = path == controllers + 1;
    *path++ = '\0';
    if (unified || strstr(controllers, "memory"))
      least = fmin(least, free_in_cgroup(root, unified ? &VERSION_2 : &VERSION_1, path));
  }
  if (file) fclose(file);
  return fmax(least, 0);
}

static double left_under(int resource, const char *key) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return INFINITY;
  return fmax(0, (double)limit.rlim_cur - 1024 * fmax(0, number_in("/proc", "self/status", key)));
}

double address_space_free(void) {
  return fmin(left_under(RLIMIT_AS, "VmSize:"), left_under(RLIMIT_DATA, "VmData:"));
}
