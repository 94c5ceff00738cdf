/* What each stage of --accept runs, for the test itself and for its dry run. */
#include "hpl/xhpl/run/runner.h"

#include <math.h>

enum { ROUNDS_ALONE = 3 };

int accept_probe_order(const Options *given) {
  const List *orders = &given->orders.n;
  bool has_order = orders->count > 0 && given->orders.shares[0] == 0;
  return has_order ? (int)max64(1, min64(orders->values[0], PROBE_ORDER)) : PROBE_ORDER;
}

static void make_probe_options(Options *options, const Options *given) {
  options->probe = true;
  options->orders = (Orders){.n = {1, {accept_probe_order(given)}}};
  options->duration = fmin(1, given->duration / 120);
}

/* How the other stages solve does not apply. */
static void make_mxp_options(Options *options) {
  options->mxp = true;
  options->math = MATH_NATIVE;
  options->mantissa_bits = 0;
  options->placement = PLACE_AUTO;
  options->verify = options->force_exchange = false;
}

void accept_options(Options *options, const Options *given, AcceptStage stage, bool use_gpu,
                    bool whole) {
  *options = *given;
  stage = accept_test_of(stage);
  bool alone = stage == ACCEPT_GPUS || stage == ACCEPT_MXP;
  options->each = alone ? EACH_RANK : stage == ACCEPT_NODES ? EACH_NODE : EACH_NONE;
  if (use_gpu && options->placement == PLACE_AUTO) options->placement = PLACE_DEVICE;
  if (stage == ACCEPT_MXP) make_mxp_options(options);
  if (stage != ACCEPT_GPUS) options->min_gpu_gflops = 0;
  if (stage != ACCEPT_NODES) options->min_node_gflops = 0;
  if (stage != ACCEPT_BURN_IN || !whole) {
    options->automatic = true;
    options->p.count = options->q.count = options->node_p = options->node_q = 0;
    options->min_gflops = 0;
  }
  if (stage == ACCEPT_BURN_IN) {
    options->verify = true;
  } else if (stage >= ACCEPT_GPUS) {
    options->repeat = ROUNDS_ALONE;
    options->duration = 0;
  } else {
    make_probe_options(options, given);
  }
}

double accept_sm_seconds(const Options *given) { return fmin(2, given->duration / 60); }

bool accept_needs(const Options *given, AcceptStage stage, bool use_gpu, int ranks, int node_size) {
  stage = accept_test_of(stage);
  if (stage == ACCEPT_PROBE || stage == ACCEPT_MEMORY || stage == ACCEPT_SMS) return use_gpu;
  if (stage == ACCEPT_LINKS) return ranks > 1 || given->min_link_gbs;
  /* Or it would repeat the stage before it, or the one after. */
  if (stage == ACCEPT_NODES) return (node_size > 1 && node_size < ranks) || given->min_node_gflops;
  return true;
}
