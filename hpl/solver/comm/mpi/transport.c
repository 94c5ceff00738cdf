#include "hpl/solver/comm/mpi/transport.h"

#include "gpu/core/link.h"
#include "gpu/core/peer.h"
#include "hpl/solver/comm/buffer.h"
#include "hpl/solver/comm/mpi/nccl.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const TRANSPORT_NAMES[] = {"auto", "peer", "nccl", "mpi", "staged", NULL};

/* The choice, while it is being made. */
typedef struct {
  Group *world;
  const Site *sites;
  TransportKind *paths;
  TransportRequest request;
  Transports *chosen;
} Choice;

const char *transport_remedy(TransportKind kind, PathTrouble trouble) {
  if (kind == TRANSPORT_PEER && trouble != PATH_MET_ERROR)
    return "between PCIe cards that is usually an IOMMU or ACS, which must be off for peer copies; "
           "--transport staged does not try this path";
  if (kind == TRANSPORT_NCCL && trouble == PATH_CORRUPTS)
    return "--accept tests the links, and --transport staged does not try this path";
  if (kind == TRANSPORT_NCCL && trouble == PATH_IS_SLOW)
    return "NCCL_DEBUG=INFO shows whether NCCL has fallen back to sockets, as on Slingshot or EFA "
           "without the aws-ofi-nccl plugin; --transport nccl takes it anyway";
  if (kind == TRANSPORT_PEER)
    return "let every rank see all GPUs of its node, as with srun --gres=gpu:COUNT --gpu-bind=none "
           "in place of --gpus-per-task; --transport nccl or staged does not try this path";
  if (kind == TRANSPORT_NCCL)
    return NCCL_REMEDY "; on an NVL72 without IMEX, set NCCL_MNNVL_ENABLE=0";
  return kind == TRANSPORT_MPI ? AWARE_MPI_REMEDY : "check MPI and the network";
}

/* Open MPI and MPICH both answer under this name. It is looked up at run time, because a site may
 * swap the MPI library beneath a built program. */
static bool mpi_claims_cuda(void) {
  int (*query)(void);
  *(void **)&query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
  return query && query();
}

static const char *why_not_mpi(const Choice *c) {
  const char *override = getenv("HPL_MPI_IS_CUDA_AWARE");
  bool vouched = override && strcmp(override, "1") == 0;
  group_broadcast(c->world, &vouched, sizeof vouched);
  if (c->chosen->mpi_claims_cuda || vouched) return NULL;
  return "this MPI does not say that it is CUDA-aware; use --transport auto or staged, or set "
         "HPL_MPI_IS_CUDA_AWARE=1 if you know that it is";
}

static const char *why_not_nccl(const Choice *c) {
  const char *why = gpu_link_why_not();
  if (group_all(c->world, !why)) return NULL;
  snprintf(c->chosen->refusal, sizeof c->chosen->refusal, "NCCL cannot be used: %s",
           why ? why : "another rank lacks it");
  return c->chosen->refusal;
}

/* NCCL refuses two ranks of a host at one PCI address: on one GPU, or on MIG instances of one. */
static bool nccl_takes_all(const Choice *c) {
  const Site *mine = &c->sites[c->world->me];
  bool distinct = true;
  for (const Site *site = c->sites; site < c->sites + c->world->size; site++) {
    bool same_host = strcmp(site->nccl_host, mine->nccl_host) == 0 &&
                     (mine->nccl_host[0] || site->node == mine->node);
    distinct &= site == mine || !site->talks || !mine->talks || !same_host ||
                strcmp(site->gpu.pci, mine->gpu.pci) != 0;
  }
  return group_all(c->world, distinct);
}

static int count_links(const Group *world, const bool *marked) {
  double ends = 0;
  for (int r = 0; r < world->size; r++) ends += marked[r];
  group_sum(world, &ends, 1);
  return (int)(ends / 2);
}

typedef enum { WITHIN_NODES = 1, BETWEEN_NODES = 2, ANYWHERE = 3 } Reach;

/* A new array that marks the partners within reach that have no path yet. */
static bool *unsettled_links(const Choice *c, Reach reach) {
  bool *open = comm_calloc(c->world->comm, (size_t)c->world->size, sizeof *open);
  for (int r = 0; r < c->world->size; r++)
    open[r] =
        c->request.partners[r] && !c->paths[r] &&
        reach & (c->sites[r].node == c->sites[c->world->me].node ? WITHIN_NODES : BETWEEN_NODES);
  return open;
}

static void keep_failure(Transports *chosen, TransportKind kind, TransportFailure failure) {
  free(chosen->failures[kind].by_rank);
  free(chosen->failures[kind].messages);
  chosen->failures[kind] = failure;
}

/* Cards lack peer access by design if the driver denies it on every link that failed, and every
 * node has such a link. Where only some nodes have, they differ. */
static bool fails_by_design(const Choice *c, const TransportFailure *failure, const bool *failed) {
  bool denied = true;
  bool tried_here = false;
  bool failed_here = false;
  for (int r = 0; r < c->world->size; r++) {
    denied &= !failed[r] || gpu_peer_is_denied(c->sites[r].gpu.pci);
    if (c->sites[r].node != c->sites[c->world->me].node) continue;
    tried_here |= failure->by_rank[r].tried;
    failed_here |= failure->by_rank[r].why[0] != '\0';
  }
  return group_all(c->world, denied && failed_here == tried_here);
}

/* With all ranks, of which each gives its error or NULL. Zero if none has one. */
static TransportFailure gather_errors(const Group *world, const char *why) {
  LinkFailure mine = {.tried = true, .rank = world->me, .peer = -1};
  if (why) snprintf(mine.why, sizeof mine.why, "%s", why);
  return gather_failures(world, &mine);
}

static const char TRYING[] = "trying the links";

static void announce(const Choice *c, const char *activity) {
  notify(&c->world->comm->observer, (SolverEvent){.kind = EVENT_ACTIVITY, .name = activity});
  notify(&c->world->comm->observer, (SolverEvent){.kind = EVENT_STEP});
}

static TransportFailure start_nccl(const Choice *c) {
  gpu_link_tolerate_errors(true);
  nccl_open(c->world, c->request.patience);
  TransportFailure failure = gather_errors(c->world, gpu_link_error());
  gpu_link_tolerate_errors(false);
  if (failure.by_rank) nccl_abort(c->world->comm);
  return failure;
}

/* Tries a path on those links, and keeps it where it works. False if it failed on any. */
static bool try_path(const Choice *c, TransportKind kind, Reach reach, bool optional) {
  bool *links = unsettled_links(c, reach);
  TransportFailure failure = {0};
  if (count_links(c->world, links) > 0) {
    announce(c, kind == TRANSPORT_NCCL ? "starting NCCL, which --transport staged does without"
                                       : TRYING);
    if (kind == TRANSPORT_NCCL) failure = start_nccl(c);
    for (int r = 0; r < c->world->size; r++)
      if (links[r]) c->paths[r] = kind;
    if (!failure.by_rank) failure = try_links(c->world, kind, optional, c->request.patience, links);
    failure.links = count_links(c->world, links);
    announce(c, TRYING);
  }
  for (int r = 0; r < c->world->size; r++)
    if (links[r] || (failure.links && c->paths[r] == TRANSPORT_NCCL && kind == TRANSPORT_NCCL))
      c->paths[r] = TRANSPORT_AUTO;
  bool by_design =
      failure.links && optional && kind == TRANSPORT_PEER && fails_by_design(c, &failure, links);
  free(links);
  if (failure.links && kind == TRANSPORT_NCCL)
    nccl_close(c->world->comm); /* one failure spoils it for all */
  if (failure.links) keep_failure(c->chosen, kind, failure);
  if (by_design) {
    c->chosen->links_without_peer_access = failure.links;
    keep_failure(c->chosen, kind, (TransportFailure){0});
  }
  return failure.links == 0;
}

static const char *insist_on(const Choice *c, TransportKind kind, Reach reach) {
  if (try_path(c, kind, reach, false)) return NULL;
  const LinkFailure *failure = &c->chosen->failures[kind].first;
  char where[64] = "";
  if (failure->peer < 0)
    c->chosen->refused_for = failure;
  else
    snprintf(where, sizeof where, " between rank=%d and rank=%d", failure->rank, failure->peer);
  snprintf(c->chosen->refusal, sizeof c->chosen->refusal, "transport=%s failed its trial%s: %s; %s",
           TRANSPORT_NAMES[kind], where, failure->why,
           transport_remedy(kind, failure->corrupts ? PATH_CORRUPTS : PATH_MET_ERROR));
  return c->chosen->refusal;
}

/* One rank without the library costs all their NCCL, so it must not go unsaid. */
static void note_ranks_without_nccl(const Choice *c, const bool *left) {
  const char *why = gpu_link_why_not();
  int links = count_links(c->world, left);
  if (links == 0 || group_all(c->world, why)) return;
  TransportFailure failure = gather_errors(c->world, why);
  failure.links = links;
  keep_failure(c->chosen, TRANSPORT_NCCL, failure);
}

/* Takes a path that has passed its trial off the links on which the staged one is clearly
 * faster. */
static void keep_where_fast(const Choice *c, TransportKind kind) {
  if (!c->request.by_speed || c->request.wanted != TRANSPORT_AUTO) return;
  bool *links = comm_calloc(c->world->comm, (size_t)c->world->size, sizeof *links);
  for (int r = 0; r < c->world->size; r++) links[r] = c->paths[r] == kind;
  int count = count_links(c->world, links);
  PathTiming *timing = &c->chosen->timings[kind];
  if (count > 0) {
    announce(c, kind == TRANSPORT_NCCL ? "timing NCCL, which --transport staged does without"
                                       : "timing the links");
    *timing = time_path(c->world, kind, links);
    timing->links_lost = count_links(c->world, links);
    for (int r = 0; r < c->world->size; r++)
      if (links[r]) c->paths[r] = TRANSPORT_AUTO;
    if (kind == TRANSPORT_NCCL && timing->links_lost == count) nccl_close(c->world->comm);
  }
  free(links);
}

/* NCCL would make the same peer copies within a node, and spin for data that never comes. */
static bool peer_copies_lose_data(const Choice *c) {
  const TransportFailure *failure = &c->chosen->failures[TRANSPORT_PEER];
  const PathTiming *timing = &c->chosen->timings[TRANSPORT_PEER];
  bool loses = timing->links_lost > 0 && timing->direct_rate == 0;
  for (int r = 0; failure->links > 0 && r < c->world->size; r++)
    loses |= failure->by_rank[r].corrupts;
  return loses;
}

static const char *choose_paths(const Choice *c, TransportKind wanted) {
  if (wanted != TRANSPORT_AUTO && wanted != TRANSPORT_PEER) return insist_on(c, wanted, ANYWHERE);
  bool all_near = true;
  if (wanted == TRANSPORT_AUTO)
    all_near = try_path(c, TRANSPORT_PEER, WITHIN_NODES, true);
  else if (insist_on(c, TRANSPORT_PEER, WITHIN_NODES))
    return c->chosen->refusal;
  keep_where_fast(c, TRANSPORT_PEER);

  Reach reach = peer_copies_lose_data(c) ? BETWEEN_NODES : ANYWHERE;
  bool *left = unsettled_links(c, reach);
  /* It is loaded even if no link is left for it, because the report gives its version. */
  bool suits_nccl = nccl_takes_all(c);
  bool has_nccl = suits_nccl && !why_not_nccl(c);
  if (suits_nccl && !has_nccl) note_ranks_without_nccl(c, left);
  bool tries_nccl = has_nccl && count_links(c->world, left) > 0;
  free(left);
  /* What keeps a node's GPUs from each other often stops NCCL there too, but not between nodes. */
  if (tries_nccl && !try_path(c, TRANSPORT_NCCL, reach, true) && !all_near && reach == ANYWHERE)
    try_path(c, TRANSPORT_NCCL, BETWEEN_NODES, true);
  keep_where_fast(c, TRANSPORT_NCCL);
  return insist_on(c, TRANSPORT_STAGED, ANYWHERE);
}

static void summarise(const Choice *c, TransportKind without_links) {
  Comm *comm = c->world->comm;
  bool *marked = comm_calloc(comm, (size_t)c->world->size, sizeof *marked);
  int total = 0;
  for (int kind = TRANSPORT_PEER; c->paths && kind < TRANSPORTS; kind++) {
    for (int r = 0; r < c->world->size; r++) marked[r] = c->paths[r] == (TransportKind)kind;
    total += c->chosen->links[kind] = count_links(c->world, marked);
  }
  free(marked);
  char *end = c->chosen->name;
  for (int kind = TRANSPORT_PEER; kind < TRANSPORTS; kind++) {
    comm->uses[kind] = total ? c->chosen->links[kind] > 0 : kind == (int)without_links;
    if (comm->uses[kind])
      end = stpcpy(stpcpy(end, end > c->chosen->name ? "+" : ""), TRANSPORT_NAMES[kind]);
  }
  /* A direct chunk costs a launch, and a staged one takes pinned memory. */
  bool through_mpi = comm->uses[TRANSPORT_MPI] || comm->uses[TRANSPORT_STAGED];
  size_t usual_bytes = through_mpi ? 4 << 20 : 32 << 20;
  comm->chunk_bytes = c->request.chunk_bytes ? c->request.chunk_bytes : usual_bytes;
}

const char *transport_open(Group *world, bool use_gpu, TransportRequest request,
                           Transports *chosen) {
  Comm *comm = world->comm;
  const char *why_not = NULL;
  *chosen = (Transports){0};
  Choice c = {world, .request = request, .chosen = chosen};
  if (use_gpu) {
    Site mine = {.node = request.node, .gpu = request.gpu};
    for (int r = 0; request.partners && r < world->size; r++) mine.talks |= request.partners[r];
    if (mine.talks && gpu_failed()) report_earlier_failure("opening the links");
    const char *nccl_host = getenv("NCCL_HOSTID");
    snprintf(mine.nccl_host, sizeof mine.nccl_host, "%s", nccl_host ? nccl_host : "");
    c.sites = comm->sites = group_gather(world, &mine, sizeof mine, true);
    c.paths = comm->paths = comm_calloc(comm, (size_t)world->size, sizeof *comm->paths);
    chosen->mpi_claims_cuda = group_all(world, mpi_claims_cuda());
    if (request.wanted == TRANSPORT_MPI) why_not = why_not_mpi(&c);
    if (request.wanted == TRANSPORT_NCCL) why_not = why_not_nccl(&c);
    if (!why_not && request.partners) why_not = choose_paths(&c, request.wanted);
  }
  TransportKind plain = request.wanted ? request.wanted : TRANSPORT_STAGED;
  summarise(&c, use_gpu ? plain : TRANSPORT_MPI);
  return why_not;
}

void transport_close(Comm *comm, Transports *chosen) {
  for (int kind = 0; kind < TRANSPORTS; kind++)
    keep_failure(chosen, (TransportKind)kind, (TransportFailure){0});
  nccl_close(comm);
  buffer_reserve(comm, 0, 0);
  free(comm->sites);
  free(comm->paths);
  comm->sites = NULL;
  comm->paths = NULL;
}
