/* The hardware of the job. Each rank takes its cores and its GPU, and learns what all others have.
 *
 * A team is the ranks that share a communicator for solving: all of them, or under --each one rank
 * or one node. A group is those of a team that a test's P x Q grid takes, and its leader is its
 * lowest world rank. */
#ifndef XHPL_MACHINE_MACHINE_H
#define XHPL_MACHINE_MACHINE_H

#include "hpl/solver/comm/mpi/transport.h"
#include "hpl/xhpl/base/fatal.h"
#include "hpl/xhpl/machine/rank_info.h"
#include "hpl/xhpl/problem/benchmark.h"

/* How --each splits the ranks into teams. */
typedef enum { EACH_NONE = -1, EACH_RANK, EACH_NODE } Each;

typedef struct {
  bool cpu_only;           /* look for no GPU */
  bool needs_gpu;          /* running on the CPU instead would be an error */
  bool survives_dead_gpus; /* go on without working GPUs, so that findings can name them all */
  bool telemetry;          /* read the GPUs' sensors through NVML */
  bool inventory;          /* and their firmware, links and error counts */
  Each each;
  double gpu_memory_limit; /* of a rank; 0 for none */
  bool dry_run;            /* nothing will be solved, so what is missing may be assumed */
  TransportKind transport;
} MachineRequest;

typedef struct {
  MachineRequest request;
  Group *world;
  Group *team; /* this rank's, or NULL */
  Each each;   /* --accept changes it from stage to stage */
  int smallest_team;
  bool use_gpu;
  bool gpus_assumed; /* a dry run without GPUs plans for some that have gpu_memory_limit in all */
  RankInfo *ranks;   /* by world rank */
} Machine;

static inline bool is_root(const Machine *machine) { return machine->world->me == 0; }

/* How the paths between the GPUs were chosen, when they last were. */
Transports *transports(void);

/* Not collective. From then on each rank has an entry, though its host may not be known. */
void machine_begin(Machine *machine, Group *world);

/* Collective, and all ranks get the same answer. False if a GPU that the run needs is missing or
 * broken, which has then been explained. */
bool machine_open(Machine *machine, const MachineRequest *request);
void machine_close(Machine *machine);

/* Collective: forms the teams anew, without the world ranks that `left_out` marks, if it is not
 * NULL. Those have no team. */
void machine_form_teams(Machine *machine, Each each, const bool *left_out);

bool machine_has_several_nodes(const Machine *machine);
int machine_count_ranks(const Machine *machine, GpuState state);

/* Whether MPI failed to join the ranks that the launcher started; `text` says so, with a remedy. */
bool machine_tell_wrong_launcher(const Machine *machine, char *text, size_t capacity);

/* Whether any rank of a run on GPUs had its value of one of VARIABLES overridden; `text` says
 * so. */
bool machine_tell_override(const Machine *machine, int variable, char *text, size_t capacity);

/* Whether a rank is in the group of `leader`, with a grid of this size. */
bool machine_in_group(const Machine *machine, int leader, int grid_size, int rank);

/* Collective: each rank says how its GPU has failed, or gives NULL. */
void machine_share_failures(Machine *machine, const char *failure);

/* Collective: measures the free memory, once the transport has taken what it needs. */
void machine_measure(Machine *machine);

/* The device memory that a dry run leaves to NCCL in a grid of this size; 0 in a real run. */
double machine_nccl_estimate(const Machine *machine, int grid_size);

/* The bytes that each rank may take. */
typedef struct {
  double device, host;
  double together; /* INFINITY, unless the GPU's memory is the host's */
} Budget;

/* In a grid of this size: the least that any of its ranks has. Where teams solve side by side, a
 * GPU that is short of memory does not count, since it would shrink the others' test. */
Budget machine_budget(const Machine *machine, int grid_size);

/* The same, but such a GPU counts if it is in this rank's team. */
Budget machine_team_budget(const Machine *machine, int grid_size);

#endif
