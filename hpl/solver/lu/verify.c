#include "hpl/solver/lu/verify.h"

#include "hpl/solver/comm/wait.h"

#include <math.h>
#include <string.h>

const char *const OPERATION_NAMES[] = {"diagonal block", "panel", "broadcast",
                                       "row exchange",   "trsm",  "update"};

/* Labels sort by slab, then by column, then by operation: the order in which errors can spread. */
enum { OPERATION_BITS = 3, COLUMN_BITS = 31 };

static uint64_t label_of(const Lu *lu, const Panel *panel, Operation operation) {
  uint64_t step = (uint64_t)lu->system.matrix.slab << COLUMN_BITS | (uint64_t)panel->first;
  return step << OPERATION_BITS | operation;
}

void verify_reset(Lu *lu) {
  if (!lu->system.options.verify) return;
  Verifier *verifier = &lu->verifier;
  verifier->has_stopped = false;
  wait_for_event(lu->system.comm, verifier->fetched, NULL);
  /* No entry is near zero, so an error in any column shows with at least half its size. */
  double *probe = lu->system.pinned;
  int64_t length =
      max64(min64(lu->system.matrix.slab_width, lu->system.matrix.width), lu->system.nb);
  Axis whole = {1, 1, 0};
  gpu_generate(GPU_QUEUE_BULK, &(Generate){.to = view_of(probe, 1, length, length, true),
                                           .n = length,
                                           .rows = whole,
                                           .cols = whole});
  for (int64_t j = 0; j < length; j++) probe[j] += copysign(0.5, probe[j]);
  gpu_copy_bytes(GPU_QUEUE_BULK, verifier->probe, probe, (size_t)length * sizeof *probe);
  *verifier->host_state = (CheckState){UINT64_MAX, 0};
  gpu_copy_bytes(GPU_QUEUE_BULK, verifier->state, verifier->host_state, sizeof(CheckState));
}

/* Each look reads what the last one asked for, so that the host does not wait for the device. */
bool verify_stops(Lu *lu, int64_t step, int64_t column) {
  enum { STEPS_BETWEEN_LOOKS = 4, LAST_BLOCKS = 16 };
  System *system = &lu->system;
  Verifier *verifier = &lu->verifier;
  if (!system->options.verify || step % STEPS_BETWEEN_LOOKS != 0 ||
      system->matrix.order - column <= LAST_BLOCKS * system->nb)
    return false;
  wait_for_event(system->comm, verifier->fetched, NULL);
  verifier->has_stopped =
      !group_all(system->grid->all, verifier->host_state->first_fault == UINT64_MAX);
  gpu_copy_bytes(GPU_QUEUE_BULK, verifier->host_state, verifier->state, sizeof(CheckState));
  gpu_event_record(GPU_QUEUE_BULK, verifier->fetched);
  return verifier->has_stopped;
}

static void multiply(GpuQueue queue, View a, Part triangle, const double *x, const double *weights,
                     Sums to) {
  gpu_row_sums(queue, &(RowSums){a, x, weights, to.products, to.magnitudes, triangle});
}

static void multiply_by_probe(const Lu *lu, GpuQueue queue, View a, Part triangle, Sums to) {
  multiply(queue, a, triangle, lu->verifier.probe, lu->verifier.probe, to);
}

/* The worst that rounding can do, relative to the magnitudes: a product of depth k commits at
 * most k roundings in an entry, and the sums that check it at most k / 8 + cols / 256 + 600. That
 * covers emulation too, unless it keeps fewer bits. */
static double tolerance(const Lu *lu, int64_t depth, int64_t cols) {
  int bits = lu->system.options.mantissa_bits;
  return 0x1p-53 * (1.125 * (double)depth + (double)cols / 256 + 600) +
         (bits ? gpu_emulation_error(depth, bits) : 0);
}

static void balance(const Lu *lu, GpuQueue queue, const Panel *panel, Operation operation,
                    Balance op) {
  op.label = label_of(lu, panel, operation);
  op.state = lu->verifier.state;
  gpu_balance(queue, &op);
}

static double *check_column(const Panel *panel) { return view_at(panel->columns, 0, panel->width); }

void verify_before_panel(Lu *lu, const Panel *panel) {
  if (!lu->system.options.verify) return;
  Sums into = {check_column(panel), lu->verifier.sums[PANEL_L].magnitudes};
  multiply_by_probe(lu, GPU_QUEUE_PANEL, panel->columns, PART_ALL, into);
}

void verify_after_panel(Lu *lu, const Panel *panel) {
  if (!lu->system.options.verify) return;
  Sums u = lu->verifier.sums[PANEL_U];
  Sums product = lu->verifier.sums[PANEL_L];
  multiply_by_probe(lu, GPU_QUEUE_PANEL, view_rows(panel->columns, 0, panel->width), PART_UPPER, u);
  multiply(GPU_QUEUE_PANEL, panel->columns, PART_UNIT_LOWER, u.products, u.magnitudes, product);
  balance(lu, GPU_QUEUE_PANEL, panel, OPERATION_PANEL,
          (Balance){.terms = {check_column(panel), product.products},
                    .sizes = {product.magnitudes, product.magnitudes},
                    .count = panel->columns.rows,
                    .tolerance = tolerance(lu, panel->width, panel->width)});
}

void verify_before(Lu *lu, View rows) {
  if (lu->system.options.verify)
    multiply_by_probe(lu, GPU_QUEUE_BULK, rows, PART_ALL, lu->verifier.sums[BEFORE]);
}

void verify_take_u(Lu *lu, View u) {
  if (lu->system.options.verify)
    multiply_by_probe(lu, GPU_QUEUE_BULK, u, PART_ALL, lu->verifier.sums[ROW_PANEL]);
}

void verify_after_solve(Lu *lu, const Panel *panel, View u) {
  if (!lu->system.options.verify) return;
  const Sums *sums = lu->verifier.sums;
  verify_take_u(lu, u);
  multiply(GPU_QUEUE_BULK, panel->l1, PART_UNIT_LOWER, sums[ROW_PANEL].products,
           sums[ROW_PANEL].magnitudes, sums[PRODUCT]);
  /* A column-major U is summed in longer runs. Inverted blocks add an error that grows with their
   * condition, which partial pivoting keeps small in practice but does not bound. */
  int64_t run = u.row_major ? u.cols : 32 * u.cols;
  balance(lu, GPU_QUEUE_BULK, panel, OPERATION_TRSM,
          (Balance){.terms = {sums[BEFORE].products, sums[PRODUCT].products},
                    .sizes = {sums[BEFORE].magnitudes, sums[PRODUCT].magnitudes},
                    .count = u.rows,
                    .tolerance = (lu->inverts ? 2 : 1) * tolerance(lu, u.rows, run)});
}

void verify_after_update(Lu *lu, const Panel *panel, View c) {
  if (!lu->system.options.verify) return;
  const Sums *sums = lu->verifier.sums;
  multiply(GPU_QUEUE_BULK, view_below(panel->columns, panel->width), PART_ALL,
           sums[ROW_PANEL].products, sums[ROW_PANEL].magnitudes, sums[PRODUCT]);
  multiply_by_probe(lu, GPU_QUEUE_BULK, c, PART_ALL, sums[AFTER]);
  balance(lu, GPU_QUEUE_BULK, panel, OPERATION_UPDATE,
          (Balance){
              .terms = {sums[BEFORE].products, sums[PRODUCT].products, sums[AFTER].products},
              .sizes = {sums[BEFORE].magnitudes, sums[PRODUCT].magnitudes, sums[AFTER].magnitudes},
              .count = c.rows,
              .tolerance = tolerance(lu, panel->width,
                                     lu->system.options.variant.u == NOT_TRANSPOSED ? 32 * c.cols
                                                                                    : c.cols)});
}

void verify_seal(const Lu *lu, GpuQueue queue, View message) {
  if (lu->system.options.verify) gpu_seal(queue, &(Seal){view_as_rows(message), 0, NULL});
}

void verify_unseal(const Lu *lu, GpuQueue queue, const Panel *panel, Operation operation,
                   View message) {
  if (lu->system.options.verify)
    gpu_seal(queue,
             &(Seal){view_as_rows(message), label_of(lu, panel, operation), lu->verifier.state});
}

Fault lu_first_fault(Lu *lu) {
  Fault fault = {.resolution = NAN};
  if (!lu->system.options.verify) return fault;
  const Verifier *verifier = &lu->verifier;
  gpu_copy_bytes(GPU_QUEUE_BULK, verifier->host_state, verifier->state, sizeof(CheckState));
  wait_for_queue(&lu->system, GPU_QUEUE_BULK, NULL);
  CheckState mine = *verifier->host_state;
  int64_t label = mine.first_fault > INT64_MAX ? INT64_MAX : (int64_t)mine.first_fault;
  int64_t first = group_min(lu->system.grid->all, label);
  memcpy(&fault.resolution, &mine.widest_tolerance, sizeof fault.resolution);
  group_largest(lu->system.grid->all, &fault.resolution, 1);
  fault.resolution *= 4; /* the probe may halve an error, and rounding hide as much again */
  fault.found = first != INT64_MAX;
  fault.here = fault.found && label == first;
  fault.operation = (Operation)(fault.found ? first % (1 << OPERATION_BITS) : 0);
  fault.column = (first >> OPERATION_BITS) % (1LL << COLUMN_BITS);
  return fault;
}
