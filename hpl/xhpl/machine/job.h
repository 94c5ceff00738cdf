/* How this run was started: when, by which launcher, and in which batch job. */
#ifndef XHPL_MACHINE_JOB_H
#define XHPL_MACHINE_JOB_H

#include <time.h>

/* To be called first: while there is only one thread, and before MPI may set a launcher's variables
 * itself. */
void job_begin(void);

struct timespec job_run_start(void);

/* Slurm's; empty outside a job. */
const char *job_id(void);

/* Until the limit that the job had when this run started; INFINITY if none is known. */
double job_seconds_left(void);

/* How many ranks mpirun or srun says that it started. An MPI library that does not understand its
 * launcher makes each process a job of its own. */
typedef struct {
  const char *variable; /* that gave the count */
  const char *remedy;   /* for a library that sees only one rank */
  int ranks;            /* 0 without a launcher */
} Launcher;

Launcher job_launcher(void);

#endif
