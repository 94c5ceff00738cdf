#include "hpl/xhpl/machine/job.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static struct timespec start;
static char id[32];
static double end = INFINITY; /* in Unix time */
static Launcher launcher;

static const char OWN_MPIRUN[] = "start xhpl with that library's own mpirun";
static const char SLURM_PLUGIN[] =
    "give srun the --mpi plugin that the library needs (srun --mpi=list shows them), or use the "
    "library's own mpirun";

/* Slurm comes last, since an mpirun may start its daemons with srun. SLURM_NTASKS would not do: it
 * is also set for a batch script, and in the shell of salloc. */
static const struct {
  const char *size, *rank, *remedy;
} LAUNCHERS[] = {
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", OWN_MPIRUN},
    {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", OWN_MPIRUN},
    {"PMI_SIZE", "PMI_RANK", OWN_MPIRUN}, /* MPICH and its kin, and srun --mpi=pmi2 */
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", SLURM_PLUGIN},
};

static int count_in(const char *variable) {
  const char *text = getenv(variable);
  long count = text ? strtol(text, NULL, 10) : 0;
  return count > 0 && count <= INT_MAX ? (int)count : 0;
}

static Launcher find_launcher(void) {
  for (size_t i = 0; i < sizeof LAUNCHERS / sizeof *LAUNCHERS; i++) {
    int ranks = count_in(LAUNCHERS[i].size);
    if (ranks == 0) continue;
    /* The shell of `srun --pty` is the first task of its step, and may run xhpl alone. */
    if (getenv("SLURM_PTY_PORT") && count_in(LAUNCHERS[i].rank) == 0) break;
    return (Launcher){LAUNCHERS[i].size, LAUNCHERS[i].remedy, ranks};
  }
  return (Launcher){0};
}

void job_begin(void) {
  clock_gettime(CLOCK_REALTIME, &start);
  const char *text = getenv("SLURM_JOB_ID");
  snprintf(id, sizeof id, "%s", text ? text : "");
  text = getenv("SLURM_JOB_END_TIME");
  char *rest = NULL;
  long long given = text ? strtoll(text, &rest, 10) : 0;
  if (given > 0 && !*rest) end = (double)given;
  launcher = find_launcher();
}

struct timespec job_run_start(void) {
  return start;
}
const char *job_id(void) { return id; }
Launcher job_launcher(void) { return launcher; }
double job_seconds_left(void) { return fmax(0, end - (double)time(NULL)); }
