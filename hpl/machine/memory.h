/* How much host memory can be taken before the kernel starts killing processes. */
#ifndef HPL_MACHINE_MEMORY_H
#define HPL_MACHINE_MEMORY_H

/* The least of what the system has available and what each enclosing cgroup's limit leaves, in
 * bytes. `root` is put before /proc and /sys: empty, except in tests. */
double host_memory_free(const char *root);

/* What `ulimit -v` and `ulimit -d` leave this process, or INFINITY. */
double address_space_free(void);

#endif
