/* Shares the solve for U among the process rows, which otherwise all solve for the whole of it.
 *
 * A section's columns are cut into one slice for each process row. The pivot rows go only to the
 * owner of each slice (all-to-all), which solves for its part of U and sends that to all others
 * (allgather). That moves 1 + 1 / P times as much, in two exchanges. */
#include "hpl/solver/lu/state.h"

#include "hpl/solver/lu/verify.h"

/* Slices are whole multiples of this wide, except for the last. */
static int64_t slice_unit(const System *system) { return min64(system->nb, gpu_tuning()->tile); }

static int64_t slice_ld(const System *system, int64_t cols) {
  int64_t unit = slice_unit(system);
  return leading_dimension(system, unit * ceil_div(ceil_div(cols, unit), system->options.p));
}

/* With leading_dimension's padding, which a narrower section may have where a wider has none. */
double slices_doubles(const System *system, int64_t cols) {
  return (double)system->nb * system->options.p * (double)(slice_ld(system, cols) + system->align);
}

bool slices_fit(const System *system, int64_t cols) {
  return cols >= system->options.p * slice_unit(system);
}

View slice_within(const System *system, View whole, int owner) {
  int64_t unit = slice_unit(system);
  int64_t units = ceil_div(whole.cols, unit);
  int64_t first = units * owner / system->options.p * unit;
  int64_t end = min64(whole.cols, units * (owner + 1) / system->options.p * unit);
  return view_cols(whole, first, end - first);
}

View slice_buffer(const System *system, const Section *section, int owner) {
  int64_t rows = section->panel->width;
  int64_t ld = slice_ld(system, section->columns.cols);
  return view_of(section->buffers[1] + owner * rows * ld, rows,
                 slice_within(system, section->columns, owner).cols, ld, true);
}

View slice_message(const System *system, const Section *section, int from, int to) {
  const int *starts = section->panel->u_starts;
  if (section->slice_is_solved) return slice_buffer(system, section, from);
  return view_rows(slice_buffer(system, section, to), starts[from],
                   starts[from + 1] - starts[from]);
}

void slices_add_messages(const System *system, const Section *section) {
  int count = system->options.p;
  for (int distance = 1; distance < count; distance++)
    for (int from = 0; from < count; from++) {
      int to = (from + distance) % count;
      View rows = slice_message(system, section, from, to);
      transfer_add(section->exchange, from, to, rows.data, (size_t)rows.rows * view_pitch(rows));
    }
}

void slices_send_u(const Lu *lu, Section *section) {
  verify_seal(lu, GPU_QUEUE_BULK, section->arrived);
  gpu_event_record(GPU_QUEUE_BULK, section->packed);
  section->slice_is_solved = true;
  transfer_clear(section->exchange);
  slices_add_messages(&lu->system, section);
  transfer_start(section->exchange, section->packed);
}

void slices_join(const Lu *lu, const Section *section, View u) {
  for (int owner = 0; owner < lu->system.options.p; owner++) {
    View slice = slice_buffer(&lu->system, section, owner);
    verify_unseal(lu, GPU_QUEUE_BULK, section->panel, OPERATION_ROW_EXCHANGE, slice);
    gpu_copy(GPU_QUEUE_BULK, slice_within(&lu->system, u, owner), slice);
  }
}
