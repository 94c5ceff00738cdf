/* The two ways for device buffers to travel: NCCL, and an MPI that is CUDA-aware. */
#include "testing/fakecuda/fake.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int MPIX_Query_cuda_support(void);
int MPIX_Query_cuda_support(void) { return fake_setting("FAKECUDA_AWARE_MPI", 0) > 0; }

/* Like the real thing, it waits for no stream. Any other MPI faults on a device address. */
static void *buffer_for_mpi(const void *buffer, int bytes) {
  bool translated = fake_is_device(buffer) && labs(fake_setting("FAKECUDA_AWARE_MPI", 0)) == 1;
  return translated ? fake_bytes(buffer, (size_t)bytes) : (void *)buffer;
}

static bool is_among(const char *setting, MPI_Comm comm, int member) {
  if (!getenv(setting)) return false;
  MPI_Group members;
  MPI_Group world;
  int rank;
  MPI_Comm_group(comm, &members);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_translate_ranks(members, 1, &member, world, &rank);
  MPI_Group_free(&members);
  MPI_Group_free(&world);
  return fake_setting(setting, 0) >> rank & 1;
}

/* Takes the time of a slow link, and tells whether a bad one spoils this message of a transfer. */
static bool cross_link(MPI_Comm comm, int member, int bytes) {
  static long messages;
  static long spoiled;
  bool slow = is_among("FAKECUDA_SLOW_LINKS", comm, member);
  bool bad = bytes >= fake_setting("FAKECUDA_BAD_FROM", 4096) &&
             is_among("FAKECUDA_BAD_LINKS", comm, member);
  if ((!slow && !bad) || messages++ < fake_setting("FAKECUDA_LINKS_AFTER", 0)) return false;
  if (slow) fake_trace("slow", "");
  if (slow) fake_pass_time(5);
  return bad && spoiled++ < fake_setting("FAKECUDA_BAD_COUNT", INT64_MAX);
}

/* The sender's own buffer stays as it is. A copy lasts until many more have been sent. */
static void *spoiled_copy(const void *data, int bytes) {
  enum { KEPT = 1024 };
  static char *copies[KEPT];
  static int next;
  fake_trace("spoiled", "");
  next = (next + 1) % KEPT;
  free(copies[next]);
  char *copy = copies[next] = memcpy(malloc((size_t)bytes), data, (size_t)bytes);
  copy[bytes / 2] ^= 4;
  return copy;
}

/* NCCL's stand-in calls MPI too, and knows nothing of the lock that xhpl's two threads take. */
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
  (void)required;
  __typeof__(MPI_Init_thread) *next;
  *(void **)&next = dlsym(RTLD_NEXT, "MPI_Init_thread");
  return next(argc, argv, MPI_THREAD_MULTIPLE, provided);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request) {
  void *data = buffer_for_mpi(buf, count);
  if (tag == 0 && getenv("FAKECUDA_LATE"))
    usleep(1000 * (unsigned)fake_setting("FAKECUDA_LATE", 0));
  if (tag > 0 && cross_link(comm, dest, count)) data = spoiled_copy(data, count);
  return PMPI_Isend(data, count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request) {
  return PMPI_Irecv(buffer_for_mpi(buf, count), count, datatype, source, tag, comm, request);
}

/* Each round ends in a gather of results. Time must pass on a rank that has sat it out, too. The
 * gathers within a solve are of a few numbers. */
int MPI_Igather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                MPI_Request *request) {
  if (sendcount > 64) fake_pass_time(100);
  return PMPI_Igather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm,
                      request);
}

/* A real GPU works on while its host waits for the network. */
int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status) {
  static int misses;
  int code = PMPI_Test(request, flag, status);
  if (!*flag && gettid() == getpid() && ++misses % 16 == 0) fake_serve_others();
  return code;
}

static int nccl_blocks;
int fake_nccl_blocks(void) { return nccl_blocks; }

#if HAVE_NCCL
#include <nccl.h>

/* nccl.h declares these without a prototype. */
ncclResult_t ncclGroupStart(void); /* NOLINT(readability-redundant-declaration) */
ncclResult_t ncclGroupEnd(void);   /* NOLINT(readability-redundant-declaration) */

/* A group blocks its stream until every message in it has met its match, and messages between two
 * ranks match in order, without tags. So an order that would hang NCCL hangs this too. */
enum { MAX_MESSAGES = 512 };

typedef struct {
  bool started;
  int count;
  MPI_Request requests[MAX_MESSAGES];
  struct {
    bool send, spoiled;
    int peer, bytes;
    void *data;
  } messages[MAX_MESSAGES];
} Batch;

static MPI_Comm wire;
static bool aborted;
static bool *connected; /* by rank */
static ncclResult_t group_status;
static Batch batch;
static cudaStream_t batch_stream;

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclSuccess ? "no error" : "a failure made by the test";
}

ncclResult_t ncclGetVersion(int *version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  FAKE_CALL(ncclSystemError);
  int maker;
  MPI_Comm_rank(MPI_COMM_WORLD, &maker);
  snprintf(uniqueId->internal, sizeof uniqueId->internal, "made by rank %d", maker);
  return ncclSuccess;
}

/* Any of the ranks may be members. They learn of each other from the one that made the id. */
static void connect_members(int maker, int count, int mine) {
  enum { TAG = 32767, MOST = 64 };
  int members[MOST] = {maker};
  if (mine != 0) MPI_Send(&mine, 1, MPI_INT, maker, TAG, MPI_COMM_WORLD);
  for (int i = 1; i < count && mine == 0; i++) {
    MPI_Status from;
    int number;
    MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, &from);
    members[number] = from.MPI_SOURCE;
  }
  for (int i = 1; i < count && mine == 0; i++)
    MPI_Send(members, count, MPI_INT, members[i], TAG, MPI_COMM_WORLD);
  if (mine != 0) MPI_Recv(members, count, MPI_INT, maker, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Group world;
  MPI_Group group;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, count, members, &group);
  MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &wire);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
  if (strncmp(commId.internal, "made by rank ", 13) != 0 || rank >= nranks)
    return ncclInvalidArgument;
  connect_members((int)strtol(commId.internal + 13, NULL, 10), nranks, rank);
  aborted = false;
  FAKE_CALL(ncclSystemError);
  *comm = (ncclComm_t)&wire;
  free(connected);
  connected = calloc((size_t)nranks, sizeof *connected);
  /* At worst, the free SMs lie in different GPCs, and only one in each cluster's worth is of
   * use. */
  nccl_blocks = (int)(fake_setting("NCCL_MAX_P2P_NCHANNELS", 64) *
                      max64(1, fake_setting("NCCL_CGA_CLUSTER_SIZE", 4)));
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  MPI_Comm_free((MPI_Comm *)comm);
  nccl_blocks = 0;
  return fake_call(__func__, ncclSystemError);
}

/* What was never matched is left to MPI_Finalize, with its communicator. */
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  aborted = true;
  nccl_blocks = 0;
  fake_drain();
  return comm ? fake_call(__func__, ncclSystemError) : ncclInvalidArgument;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
  *asyncError = comm ? fake_call(__func__, ncclRemoteError) : ncclInvalidArgument;
  return ncclSuccess;
}

static bool run_batch(void *arguments) {
  Batch *b = arguments;
  for (int i = 0; aborted && b->started && i < b->count; i++)
    if (b->requests[i] != MPI_REQUEST_NULL) MPI_Cancel(&b->requests[i]);
  if (aborted) return true;
  if (fake_setting("FAKECUDA_NCCL_HANGS", 0)) return false;
  for (int i = 0; !b->started && i < b->count; i++) {
    void *data = b->messages[i].data;
    int bytes = b->messages[i].bytes;
    if (b->messages[i].send)
      PMPI_Issend(b->messages[i].spoiled ? spoiled_copy(data, bytes) : data, bytes, MPI_BYTE,
                  b->messages[i].peer, 0, wire, &b->requests[i]);
    else
      PMPI_Irecv(data, bytes, MPI_BYTE, b->messages[i].peer, 0, wire, &b->requests[i]);
  }
  b->started = true;
  int done = 1;
  for (int i = 0; done && i < b->count; i++) PMPI_Test(&b->requests[i], &done, MPI_STATUS_IGNORE);
  return done;
}

static ncclResult_t post(bool send, const void *data, size_t bytes, int peer, cudaStream_t stream) {
  if (fake_setting("FAKECUDA_NCCL_REFUSES", 0) >> peer & 1) group_status = ncclUnhandledCudaError;
  if (batch.count == MAX_MESSAGES) fake_abort("too many messages in one NCCL group");
  batch.messages[batch.count].send = send;
  batch.messages[batch.count].peer = peer;
  batch.messages[batch.count].bytes = (int)bytes;
  batch.messages[batch.count].spoiled = send && cross_link(wire, peer, (int)bytes);
  batch.messages[batch.count++].data = fake_bytes(data, bytes);
  batch_stream = stream;
  if (send && fake_setting("FAKECUDA_SLOW_NCCL", 0)) fake_pass_time(100);
  return ncclSuccess;
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  FAKE_CALL(ncclSystemError);
  if (!comm || datatype != ncclChar) return ncclInvalidArgument;
  return post(true, sendbuff, count, peer, stream);
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  FAKE_CALL(ncclSystemError);
  if (!comm || datatype != ncclChar) return ncclInvalidArgument;
  return post(false, recvbuff, count, peer, stream);
}

ncclResult_t ncclGroupStart(void) {
  batch.count = 0;
  group_status = ncclSuccess;
  return fake_call(__func__, ncclSystemError);
}

/* The first message between two ranks holds each host until the other has come. */
static void connect_peers(void) {
  enum { TAG_CONNECT = 1 };
  MPI_Request requests[MAX_MESSAGES];
  int count = 0;
  for (int i = 0; i < batch.count; i++) {
    int peer = batch.messages[i].peer;
    if (!connected[peer])
      PMPI_Isend(NULL, 0, MPI_BYTE, peer, TAG_CONNECT, wire, &requests[count++]);
  }
  for (int i = 0; i < batch.count; i++) {
    int peer = batch.messages[i].peer;
    if (!connected[peer]) PMPI_Recv(NULL, 0, MPI_BYTE, peer, TAG_CONNECT, wire, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < count; i++) PMPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  for (int i = 0; i < batch.count; i++) connected[batch.messages[i].peer] = true;
}

ncclResult_t ncclGroupEnd(void) {
  FAKE_CALL(ncclSystemError);
  if (group_status != ncclSuccess) return group_status;
  connect_peers();
  if (batch.count > 0) fake_enqueue(batch_stream, run_batch, &batch, sizeof batch);
  if (batch.count > 0) fake_keep_running(batch_stream);
  return ncclSuccess;
}

const Symbol NCCL_SYMBOLS[] = {NCCL_FUNCTIONS(SYMBOL){0}};
#endif
