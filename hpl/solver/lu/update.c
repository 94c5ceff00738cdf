/* Applies a factored panel to columns on its right: exchange rows, solve for U, subtract L U. */
#include "hpl/solver/lu/state.h"

#include "hpl/solver/comm/wait.h"
#include "hpl/solver/lu/verify.h"
#include "hpl/solver/matrix/algebra.h"

/* The fast products need the rows of both U and the trailing matrix to start on aligned addresses,
 * and get there by leaving the first few columns to cuBLAS (gpu/blas/edges.h). So U's copy is given
 * the same misalignment as the section's columns. */
static int64_t misalignment(const System *system, int64_t column) {
  return column % system->matrix.slab_width % gpu_tuning()->align;
}

static void assign(const System *system, Section *section, Panel *panel, int64_t first,
                   int64_t cols) {
  int64_t rows = panel->width;
  int64_t ld = leading_dimension(system, cols);
  section->panel = panel;
  section->swapped = section->sliced = section->slice_is_solved = false;
  section->first = first;
  section->end = first + cols;
  section->columns = matrix_columns(&system->matrix, first, cols);
  section->displaced = section->pivot_rows = view_of(section->buffers[0], rows, cols, ld, true);
  section->arrived = section->u_copy = view_of(section->buffers[1], rows, cols, ld, true);
  if (section->buffers[1]) section->u_copy.data = section->buffers[1] + misalignment(system, first);
  if (system->options.variant.u == NOT_TRANSPOSED)
    section->pivot_rows =
        view_of(section->buffers[0], rows, cols, leading_dimension(system, rows), false);
}

static void assign_for_update(const Lu *lu, Section *section, Panel *panel, int64_t first,
                              int64_t cols) {
  const System *system = &lu->system;
  assign(system, section, panel, first, cols);
  section->sliced = lu->slices && slices_fit(system, cols);
  if (!section->sliced) return;
  section->arrived = slice_buffer(system, section, system->matrix.rows.me);
  section->pivot_rows = view_cols(section->pivot_rows, 0, section->arrived.cols);
  section->u_copy.data = section->buffers[0] + misalignment(system, first);
}

static unsigned sections_over(const Lu *lu, int64_t first, int64_t end) {
  unsigned found = 0;
  for (int i = 0; i < lu->section_count; i++)
    found |= (unsigned)(lu->sections[i].first < end && first < lu->sections[i].end) << i;
  return found;
}

/* The last update of its columns must be over, and so must the last use of its buffers. */
static void send_rows(Lu *lu, Section *section) {
  if (!lu->schedule.rows_travel) return;
  gpu_event_await(GPU_QUEUE_ROWS, section->done);
  for (int i = 0; i < lu->section_count; i++)
    if (section->depends_on >> i & 1 && section != &lu->sections[i])
      gpu_event_await(GPU_QUEUE_ROWS, lu->sections[i].done);
  swap_begin(lu, section);
}

/* The diagonal process row keeps U in the matrix. */
static View place_of_u(const Section *section) {
  const Panel *panel = section->panel;
  return panel->diagonal ? view_rows(section->columns, panel->top, panel->width) : section->u_copy;
}

/* Turns the gathered pivot rows into U, or into this rank's slice of it. */
static View solve_for_u(const Lu *lu, const Section *section) {
  const Panel *panel = section->panel;
  View rows = section->pivot_rows;
  if (lu->inverts) {
    View u = section->sliced ? section->arrived : place_of_u(section);
    solve_by_inverses(GPU_QUEUE_BULK, panel->l1, panel->inverses, panel->unsafe, rows, u);
    return u;
  }
  solve_unit_lower(GPU_QUEUE_BULK, panel->l1, rows);
  if (panel->diagonal) gpu_copy(GPU_QUEUE_BULK, place_of_u(section), rows);
  return rows;
}

/* Just before the look-ahead's product. The swaps have priority, so they are held back until it is
 * about to start; if they still get there first, it only waits for them. */
static void reserve_sms_for_swaps(Lu *lu) {
  SmPlan plan = lu->shape.sms;
  plan.reserved = lu->shape.swap_sms;
  if (plan.reserved == 0) return;
  lu->swap_sms = gpu_share_sms(plan);
  if (!lu->swap_sms.held) return;
  gpu_event_record(GPU_QUEUE_BULK, lu->swap_sms_free);
  gpu_event_await(GPU_QUEUE_ROWS, lu->swap_sms_free);
}

static View swap_and_solve(Lu *lu, Section *section) {
  const Panel *panel = section->panel;
  gpu_event_await(GPU_QUEUE_BULK, panel->ready);

  span_begin(&lu->system, GPU_QUEUE_BULK, PHASE_SWAP, panel->first);
  swap_finish(lu, section);
  span_end(&lu->system, GPU_QUEUE_BULK);

  span_begin(&lu->system, GPU_QUEUE_BULK, PHASE_TRSM, panel->first);
  verify_before(lu, section->pivot_rows);
  View u = solve_for_u(lu, section);
  verify_after_solve(lu, panel, u);
  span_end(&lu->system, GPU_QUEUE_BULK);
  return u;
}

static void wait_for_rows(Lu *lu, const Section *section) {
  announce(&lu->system, "row exchange");
  wait_for_transfer(section->exchange, NULL);
  announce(&lu->system, "update");
}

static bool awaits_slice(const Section *section) {
  return section->panel && section->sliced && !section->slice_is_solved;
}

/* It starts a transfer, so it has a fixed place in the order of the work, and is no idle work. */
static void solve_slice(Lu *lu, Section *section) {
  if (!awaits_slice(section)) return;
  wait_for_rows(lu, section);
  swap_and_solve(lu, section);
  slices_send_u(lu, section);
}

static View join_slices(Lu *lu, const Section *section) {
  View u = place_of_u(section);
  span_begin(&lu->system, GPU_QUEUE_BULK, PHASE_SWAP, section->panel->first);
  slices_join(lu, section, u);
  verify_take_u(lu, u);
  span_end(&lu->system, GPU_QUEUE_BULK);
  return u;
}

static Gemm trailing_update(const Section *section, View u) {
  const Panel *panel = section->panel;
  return (Gemm){-1, 1, view_below(panel->columns, panel->width), u,
                view_below(section->columns, panel->below)};
}

/* The section's rows have arrived, or its slices of U. */
static void compute(Lu *lu, Section *section) {
  const Panel *panel = section->panel;
  Gemm product = trailing_update(section, section->sliced ? join_slices(lu, section)
                                                          : swap_and_solve(lu, section));
  span_begin(&lu->system, GPU_QUEUE_BULK, PHASE_UPDATE, panel->first);
  verify_before(lu, product.c);
  if (section == &lu->ahead) reserve_sms_for_swaps(lu);
  gpu_hinted_gemm(GPU_QUEUE_BULK, &product, GEMM_REPEATED);
  lu->system.update_flops += 2.0 * (double)product.c.rows * (double)product.c.cols * panel->width;
  verify_after_update(lu, panel, product.c);
  span_end(&lu->system, GPU_QUEUE_BULK);

  gpu_event_record(GPU_QUEUE_BULK, section->done);
  section->panel = NULL;
}

/* Every section is multiplied by the same L, which the backend may therefore prepare once. A new
 * panel's can lie where an earlier one's did. */
static void start_using(Lu *lu, Panel *panel) {
  if (!panel->prepared) gpu_forget_operand(GPU_QUEUE_BULK);
  panel_prepare(lu, panel);
}

static void finish(Lu *lu, Section *section) {
  if (!section->panel) return;
  wait_for_rows(lu, section);
  compute(lu, section);
  transfers_progress(lu->system.comm);
}

void update_ahead(Lu *lu, Panel *panel, const StepShape *next) {
  int64_t local_first = slab_column(&lu->system.matrix, next->first);
  int64_t local_end = next->cuts[0];
  if (local_first == local_end) return;
  start_using(lu, panel);
  lu->ahead.depends_on = sections_over(lu, local_first, local_end);
  assign_for_update(lu, &lu->ahead, panel, local_first, local_end - local_first);
  send_rows(lu, &lu->ahead);
  solve_slice(lu, &lu->ahead);
  finish(lu, &lu->ahead);
}

/* On a GPU this only queues work, so it is done whenever the host would otherwise wait. */
static void queue_what_has_arrived(void *context) {
  Lu *lu = context;
  for (int i = 0; lu->system.on_device && i < lu->section_count; i++) {
    Section *section = &lu->sections[i];
    if (!section->panel) continue;
    if (section == lu->deferred || awaits_slice(section) ||
        transfer_awaits(section->exchange, true) != PEER_NONE)
      return;
    compute(lu, section);
  }
}

IdleWork update_idle_work(Lu *lu) { return (IdleWork){queue_what_has_arrived, lu}; }

static void send_deferred(Lu *lu) {
  if (lu->deferred) send_rows(lu, lu->deferred);
  lu->deferred = NULL;
}

void update_begin(Lu *lu, Panel *panel) {
  int count = lu->section_count;
  const int64_t *cuts = lu->shape.cuts;
  start_using(lu, panel);
  for (int i = 0; i < count; i++)
    lu->sections[i].depends_on = sections_over(lu, cuts[i], cuts[i + 1]);
  for (int i = 0; i < count; i++) {
    if (cuts[i] == cuts[i + 1]) continue;
    send_deferred(lu);
    assign_for_update(lu, lu->deferred = &lu->sections[i], panel, cuts[i], cuts[i + 1] - cuts[i]);
  }
  if (lu->deferred && lu->swap_sms.held) swap_early(lu, lu->deferred);
  gpu_release_sms(GPU_QUEUE_ROWS, &lu->swap_sms);
  if (lu->system.options.p == 1) send_deferred(lu);
  queue_what_has_arrived(lu);
}

void update_left(Lu *lu, Panel *panel) {
  Section borrowed = lu->sections[0]; /* whose own columns the next step must still know */
  Section *section = &borrowed;
  section->depends_on = 0;
  const Matrix *matrix = &lu->system.matrix;
  int64_t end = axis_count(matrix->cols, panel->first);
  int64_t widest = widest_section(&lu->schedule, matrix, 0);
  for (int64_t first = matrix_stored_end(matrix); first < end; first += widest) {
    assign(&lu->system, section, panel, first, min64(widest, end - first));
    send_rows(lu, section);
    wait_for_transfer(section->exchange, NULL);
    gpu_event_await(GPU_QUEUE_BULK, panel->ready);
    swap_finish(lu, section);
    if (panel->diagonal)
      gpu_copy(GPU_QUEUE_BULK, view_rows(section->columns, panel->top, panel->width),
               section->pivot_rows);
    gpu_event_record(GPU_QUEUE_BULK, section->done);
  }
}

void update_preload(Lu *lu, Panel *panel) {
  const int64_t *cuts = lu->shape.cuts;
  for (int i = 0; i < lu->section_count; i++) {
    if (cuts[i] == cuts[i + 1]) continue;
    Section section = lu->sections[i];
    assign_for_update(lu, &section, panel, cuts[i], cuts[i + 1] - cuts[i]);
    set_zero(GPU_QUEUE_BULK, section.pivot_rows);
    View u = solve_for_u(lu, &section);
    Gemm product = trailing_update(&section, section.sliced ? place_of_u(&section) : u);
    gpu_hinted_gemm(GPU_QUEUE_BULK, &product, GEMM_EDGES_ONLY);
  }
}

void update_send_deferred(Lu *lu) {
  send_deferred(lu);
  for (int i = 0; i < lu->section_count; i++) solve_slice(lu, &lu->sections[i]);
}

void update_finish(Lu *lu) {
  update_send_deferred(lu);
  for (int i = 0; i < lu->section_count; i++) finish(lu, &lu->sections[i]);
}
