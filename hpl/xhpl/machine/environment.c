#include "hpl/xhpl/machine/environment.h"

#include "gpu/core/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QUOTED(text) #text
#define TEXT_OF(number) QUOTED(number)

static const char MUST_FIT[] = "NCCL's kernel must fit on the GPU beside a panel's";

const Variable VARIABLES[VARIABLE_COUNT] = {
    /* Unset, not raised: the driver's own choice is lower under MPS, where four ranks with 32 each
     * cannot open the card. */
    {.name = "CUDA_DEVICE_MAX_CONNECTIONS",
     .why_override = "too few serialize the streams, and too many fail under MPS"},
    {.name = "CUDA_LAUNCH_BLOCKING",
     .why_override = "a kernel that waits for its host or for another rank would never return",
     .harmless = "0",
     .warns = true},
    /* That kernel has a block for each channel, and as thread-block clusters those would need free
     * SMs in one GPC. An ncclConfig_t would not do, since a site's variables override it. */
    {.name = "NCCL_MAX_P2P_NCHANNELS", .value = TEXT_OF(GPU_LINK_BLOCKS), .why_override = MUST_FIT},
    {.name = "NCCL_MIN_P2P_NCHANNELS", .value = "1", .why_override = MUST_FIT},
    {.name = "NCCL_CGA_CLUSTER_SIZE", .value = "0", .why_override = MUST_FIT},
    /* NCCL expects all-to-all traffic, so in a large job it gives each peer one channel, which
     * cannot fill a fast adapter. A rank here talks to few peers at a time. */
    {.name = "NCCL_NCHANNELS_PER_NET_PEER", .value = "4"},
    /* Slingshot's provider would register new buffers with CUDA from within MPI, which may block on
     * a leaf that waits for this very host. */
    {.name = "FI_CXI_DISABLE_HOST_REGISTER", .value = "1"},
};

static GivenVariables at_start;

bool environment_prepare(void) {
  bool done = true;
  for (int i = 0; i < VARIABLE_COUNT; i++) {
    const Variable *variable = &VARIABLES[i];
    const char *text = getenv(variable->name);
    snprintf(at_start.values[i], sizeof at_start.values[i], "%s", text ? text : "");
    if (!variable->why_override && at_start.values[i][0]) continue;
    done &=
        !(variable->value ? setenv(variable->name, variable->value, 1) : unsetenv(variable->name));
  }
  return done;
}

const GivenVariables *environment_given(void) { return &at_start; }

bool environment_overrides(const GivenVariables *given, int variable) {
  const Variable *ours = &VARIABLES[variable];
  const char *theirs = given->values[variable];
  const char *same = ours->value ? ours->value : ours->harmless;
  return ours->why_override && theirs[0] && !(same && strcmp(theirs, same) == 0);
}
