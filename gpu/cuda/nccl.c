#include "gpu/core/link.h"
#include "gpu/cuda/vendor.h"

#include <nccl.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(GpuLinkId) == sizeof(ncclUniqueId), "an id is carried as bytes");

static struct { NCCL_FUNCTIONS(VENDOR_FIELD) } nccl;
static char version[32];
static int open_links;
static bool tolerant;
static char tolerated[160];

static bool succeeded(ncclResult_t status, const char *function) {
  if (status == ncclSuccess) return true;
  if (!tolerant)
    report_error(HPLGPU_DEVICE_FAILURE, "%s: %s", function, nccl.ncclGetErrorString(status));
  else if (!tolerated[0])
    snprintf(tolerated, sizeof tolerated, "%s: %s", function, nccl.ncclGetErrorString(status));
  if (tolerant) cudaGetLastError(); /* or the next launch would be blamed for it */
  return false;
}

#define NCCL(function, ...)                                                                        \
  (!gpu_failed() && !tolerated[0] && succeeded(nccl.function(__VA_ARGS__), #function))

void gpu_link_tolerate_errors(bool tolerate) {
  tolerant = tolerate;
  tolerated[0] = '\0';
}

const char *gpu_link_error(void) { return tolerated[0] ? tolerated : NULL; }

int gpu_link_multiprocessors(void) { return open_links > 0 ? GPU_LINK_BLOCKS : 0; }

const char *gpu_link_why_not(void) {
  if (version[0]) return NULL;
  const char *why = NULL;
  void *library = vendor_open("libnccl.so.2", &why);
  if (!library) return why;
  const char *missing = NULL;
#define BIND(name) VENDOR_BIND(nccl, library, missing, name)
  NCCL_FUNCTIONS(BIND)
  int code = 0;
  if (missing || nccl.ncclGetVersion(&code) != ncclSuccess || code < NCCL_VERSION(2, 9, 0))
    return "libnccl.so.2 is older than NCCL 2.9";
  snprintf(version, sizeof version, "%d.%d.%d", code / 10000, code / 100 % 100, code % 100);
  return NULL;
}

const char *gpu_link_version(void) { return version; }

bool gpu_link_new_id(GpuLinkId *id) { return NCCL(ncclGetUniqueId, (ncclUniqueId *)id); }

GpuLink *gpu_link_open(const GpuLinkId *id, int size, int rank) {
  ncclUniqueId unique;
  memcpy(&unique, id, sizeof unique);
  ncclComm_t comm = NULL;
  if (!NCCL(ncclCommInitRank, &comm, size, unique, rank)) return NULL;
  open_links++;
  return (GpuLink *)comm;
}

void gpu_link_close(GpuLink *link) {
  if (!link) return;
  open_links--;
  (void)NCCL(ncclCommDestroy, (ncclComm_t)link);
}

void gpu_link_abort(GpuLink *link) {
  if (!link) return;
  open_links--;
  succeeded(nccl.ncclCommAbort((ncclComm_t)link), "ncclCommAbort");
}

void gpu_link_begin(void) {
  if (!gpu_failed()) succeeded(nccl.ncclGroupStart(), "ncclGroupStart");
}

void gpu_link_post(GpuQueue queue, GpuLink *link, bool send, int peer, void *data, size_t bytes) {
  if (send)
    (void)NCCL(ncclSend, data, bytes, ncclChar, peer, (ncclComm_t)link, queue_stream(queue));
  else
    (void)NCCL(ncclRecv, data, bytes, ncclChar, peer, (ncclComm_t)link, queue_stream(queue));
}

void gpu_link_end(void) {
  if (!gpu_failed()) succeeded(nccl.ncclGroupEnd(), "ncclGroupEnd");
}

void gpu_link_poll(GpuLink *link) {
  ncclResult_t state = ncclSuccess;
  if (NCCL(ncclCommGetAsyncError, (ncclComm_t)link, &state)) succeeded(state, "an NCCL transfer");
}
