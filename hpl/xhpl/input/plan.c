#include "hpl/xhpl/input/plan.h"

#include <string.h>

void list_set_only(List *list, int value) {
  list->count = 1;
  list->values[0] = value;
}

void plan_set_variant(Plan *plan, Variant variant) {
  plan->variant = variant;
  list_set_only(&plan->pfact, variant.pfact);
  list_set_only(&plan->nbmin, variant.nbmin);
  list_set_only(&plan->ndiv, variant.ndiv);
  list_set_only(&plan->rfact, variant.rfact);
  list_set_only(&plan->bcast, variant.bcast);
  list_set_only(&plan->depth, variant.depth);
}

void plan_set_defaults(Plan *plan) {
  memset(plan, 0, sizeof *plan);
  plan->output_device = TO_STANDARD_OUTPUT;
  plan->threshold = USUAL_THRESHOLD;
  plan_set_variant(plan, USUAL_VARIANT);
}

static int block_sizes(const Plan *plan) { return plan->nb_is_chosen ? 1 : plan->nb.count; }

double plan_variant_count(const Plan *plan) {
  return (double)plan->bcast.count * plan->rfact.count * plan->pfact.count * plan->nbmin.count *
         plan->ndiv.count;
}

double plan_test_count(const Plan *plan) {
  return (double)plan->p.count * plan->n.count * block_sizes(plan) * plan->depth.count *
         plan_variant_count(plan);
}

static bool step(int *index, int count) {
  *index = (*index + 1) % count;
  return *index > 0;
}

bool plan_advance_size(const Plan *plan, Cursor *at) {
  return step(&at->depth, plan->depth.count) || step(&at->nb, block_sizes(plan)) ||
         step(&at->n, plan->n.count);
}

bool plan_advance(const Plan *plan, Cursor *at) {
  return step(&at->ndiv, plan->ndiv.count) || step(&at->nbmin, plan->nbmin.count) ||
         step(&at->pfact, plan->pfact.count) || step(&at->rfact, plan->rfact.count) ||
         step(&at->bcast, plan->bcast.count) || plan_advance_size(plan, at);
}
