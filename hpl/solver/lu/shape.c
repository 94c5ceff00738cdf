#include "hpl/solver/lu/shape.h"

#include <math.h>

enum { SM_GRANULARITY = 8 }; /* a green context's SMs come in multiples of this */

/* Wide steps make fast updates but slow panels. Near the end the updates have become too short to
 * hide them, so a block is factored in several steps; sooner where pivots go through the host. */
static int step_width(const Schedule *s, const Matrix *matrix, int64_t first) {
  Narrowing rule =
      s->pivoting == PIVOTS_BY_HOST ? s->card->host_pivot_narrowing : s->card->narrowing;
  if (s->emulated) rule.steps_left /= 2; /* its products lose more by being shallow */
  int64_t left = matrix->order - first;
  double side = (double)left / sqrt((double)matrix->rows.procs * matrix->cols.procs);
  int64_t width = matrix->cols.block;
  while (s->on_device && width % (2 * rule.narrowest) == 0 &&
         side < (double)(rule.steps_left * width))
    width /= 2;
  return (int)min64(left, width - first % width);
}

int section_count(const Schedule *s, const Matrix *matrix) {
  if (s->on_device) return s->rows_travel ? s->card->sections : 1;
  if (matrix->rows.procs == 1 && matrix->cols.procs == 1) return 1;
  /* A CPU can serve the network only between sections, but each repacks the whole panel. */
  return (int)min64(MAX_SECTIONS, max64(matrix->rows.procs > 1 ? 2 : 1,
                                        matrix->slab_width / s->card->cpu_section_columns));
}

/* The width of one of so many equal sections. A GPU needs only whole tiles, which makes them more
 * nearly equal than whole blocks do. */
static int64_t section_width(const Schedule *s, const Matrix *matrix, int64_t columns, int count) {
  int64_t nb = matrix->cols.block;
  return round_up(ceil_div(columns, count), s->on_device ? min64(nb, s->card->tile) : nb);
}

int64_t widest_section(const Schedule *s, const Matrix *matrix, int section) {
  int64_t width = section_width(s, matrix, matrix->slab_width, section_count(s, matrix));
  int64_t later =
      s->on_device && width > matrix->cols.block ? section_width(s, matrix, width, 2) : 0;
  return max64(later, min64(matrix->slab_width - section * width, width));
}

/* Sections stay where they are, so that each waits only for its own last update. But on a GPU they
 * are cut afresh whenever half of them are finished. */
static void cut_sections(const Schedule *s, const Matrix *matrix, int64_t first, int64_t *cuts) {
  int count = section_count(s, matrix);
  int64_t origin = slab_begin(matrix);
  int64_t end = slab_end(matrix);
  int64_t width = section_width(s, matrix, matrix->slab_width, count);
  while (s->on_device && count > 1 && width > matrix->cols.block &&
         end - first <= count * section_width(s, matrix, width, 2)) {
    width = section_width(s, matrix, width, 2);
    origin = end - count * width;
  }
  for (int i = 0; i <= count; i++) cuts[i] = min64(end, max64(first, origin + i * width));
}

/* A panel, and the local columns of the update beside it. */
typedef struct {
  int64_t rows, width, columns;
} Overlap;

/* After a panel of odd width, the update's rows would start within a cache line, and its solve and
 * product would need calls of their own for the edges (gpu/blas/edges.h). So the look-ahead also
 * takes the few columns up to the next line. That is right only if both apply the same panel. */
static int64_t look_ahead_end(const Schedule *s, const Matrix *matrix, const StepShape *shape,
                              bool overlapped) {
  int64_t begin = slab_begin(matrix);
  int64_t end = slab_column(matrix, shape->first + shape->width);
  double rows = (double)(matrix->order - shape->first) / matrix->rows.procs;
  bool pays = s->on_device &&
              rows * (double)(slab_end(matrix) - end) * shape->width > s->card->even_product;
  if (!pays || !overlapped || s->depth != 1 || end == slab_column(matrix, shape->first)) return end;
  return min64(slab_end(matrix), begin + round_up(end - begin, s->card->align));
}

int64_t widest_look_ahead(const Schedule *s, const Matrix *matrix) {
  int64_t nb = matrix->cols.block;
  return s->on_device && nb % s->card->align ? nb + s->card->align : nb;
}

/* Of a panel with a launch for each column on so many SMs, beside the update on the rest. */
static double step_seconds(const Tuning *card, Overlap sizes, int sms) {
  double width = (double)sizes.width;
  double entries = (double)sizes.rows * width;
  double factor = width * card->column_seconds +
                  entries * (width / card->panel_flops + card->column_bytes / card->bytes) / sms;
  double update =
      2 * entries * (double)sizes.columns / card->update_flops / (card->multiprocessors - sms);
  return fmax(factor, update);
}

/* Whether a panel may ever be given the partition of this index. */
static bool is_offered(const Schedule *s, int index) {
  bool modest = 3 * s->card->partition_sms[index] < s->card->multiprocessors;
  return s->pivoting == PIVOTS_BY_HOST ? modest || index == 0
                                       : modest && index == PARTITION_SIZES - 1;
}

/* The index of the panel's partition, or -1 for none. With priority alone, each launch waits for a
 * tile of the running product to end. A panel of leaf kernels can afford that until it is the
 * critical path; one with a launch for every column never can. */
static int choose_partition(const Schedule *s, Overlap sizes) {
  const Tuning *card = s->card;
  if (s->pivoting != PIVOTS_BY_HOST) {
    bool is_short = sizes.rows <= card->short_panel && sizes.columns <= card->short_update;
    return is_short && is_offered(s, PARTITION_SIZES - 1) ? PARTITION_SIZES - 1 : -1;
  }
  int best = 0;
  for (int i = 1; i < PARTITION_SIZES && is_offered(s, i); i++)
    if (step_seconds(card, sizes, card->partition_sms[i]) <
        step_seconds(card, sizes, card->partition_sms[best]))
      best = i;
  return best;
}

/* Without a green context, our persistent DGEMM must leave idle the SMs that the leaves need. */
static void place_beside_update(const Schedule *s, Overlap sizes, StepShape *shape) {
  int index = choose_partition(s, sizes);
  shape->exclusive = index >= 0 && s->granted_sms[index] > 0;
  if (shape->exclusive) {
    shape->sms = sm_plan_split(s->card->partition_sms[index]);
    shape->panel_sms = s->granted_sms[index];
  } else {
    int leaf = gpu_leaf_shape(shape->panel_sms, sizes.rows).multiprocessors;
    shape->sms.reserved = (int)max64(leaf, s->card->least_spare) + s->nccl_sms;
  }
}

static bool under_mps(const Schedule *s) { return s->sharing.count > 1 && s->sharing.mps; }

static SmPlan rank_partition(const Schedule *s) {
  int size = s->card->multiprocessors / s->sharing.count / SM_GRANULARITY * SM_GRANULARITY;
  return (SmPlan){.panel = {size, s->sharing.count, s->sharing.place}};
}

/* Ranks on one card each keep their panels to a partition of it, so that a leaf never waits for a
 * rank that is waiting for its SMs. Their updates share the whole card, which is much faster than a
 * partition each. A panel that waits for nobody may spread out if it is too tall for its
 * partition. */
static void place_beside_ranks(const Schedule *s, Overlap sizes, StepShape *shape) {
  if (s->rank_sms == 0 ||
      (s->pivoting == PIVOTS_LOCAL && gpu_leaf_shape(s->rank_sms, sizes.rows).width == 0))
    return;
  shape->sms = rank_partition(s);
  shape->panel_sms = s->rank_sms;
}

static bool is_moving(const Matrix *matrix) {
  return matrix->arrival && matrix->arrival->is_moving;
}

/* Kernels that pack rows, carry messages or move a caller's slabs must get in during an update.
 * Ranks on one card need that for their panels too, after every tile. Packing can wait longer than
 * NCCL, which pays where it lets our DGEMM keep its blocks in step; the INT8 kernel does not. */
static int yield_depth(const Schedule *s, const Matrix *matrix, int width) {
  if (under_mps(s)) return 1;
  if (is_moving(matrix)) return s->card->turn_depth;
  if (!s->rows_travel && matrix->cols.procs == 1) return 0;
  bool in_step = width >= LOCKSTEP_DEPTH && s->nccl_sms == 0 && !s->emulated;
  return in_step ? RARE_YIELD_DEPTH : s->card->turn_depth;
}

StepShape step_shape(const Schedule *s, const Matrix *matrix, int64_t first, int64_t end,
                     bool overlapped) {
  StepShape shape = {.first = first, .width = first < end ? step_width(s, matrix, first) : 0};
  int64_t right = first + shape.width;
  cut_sections(s, matrix, look_ahead_end(s, matrix, &shape, overlapped), shape.cuts);
  if (!s->on_device) return shape;

  Overlap sizes = {shape.width + matrix->height - axis_count(matrix->rows, right), shape.width,
                   overlapped ? slab_end(matrix) - slab_column(matrix, right) : 0};
  bool factors = shape.width > 0 && axis_owner(matrix->cols, first) == matrix->cols.me &&
                 !(is_moving(matrix) && first < slab_begin(matrix)); /* which is only fetched */
  shape.panel_sms = s->card->multiprocessors;
  shape.exclusive = sizes.columns == 0 && !under_mps(s);
  if (factors && under_mps(s))
    place_beside_ranks(s, sizes, &shape);
  else if (factors && sizes.columns > 0)
    place_beside_update(s, sizes, &shape);
  shape.sms.yield_depth = yield_depth(s, matrix, shape.width);
  /* Swaps within a card are bound by its memory, so a few SMs can make them while the rest
   * multiply. With a deeper look-ahead, a panel may need SMs at that time. */
  if (s->depth == 1 && shape.sms.yield_depth == 0) shape.swap_sms = s->card->swap_spare;
  return shape;
}

/* Time-sliced ranks would spin through each other's slices. */
bool schedule_allows_spinning(Schedule *s) {
  if (under_mps(s) && rank_partition(s).panel.size > 0)
    s->rank_sms = gpu_prepare_sms(rank_partition(s));
  return s->sharing.count <= 1 || s->rank_sms > 0;
}

bool schedule_partition_gpu(Schedule *s) {
  if (!s->on_device) return true;
  bool granted = !under_mps(s) || schedule_allows_spinning(s);
  for (int i = 0; i < PARTITION_SIZES && !under_mps(s); i++)
    if (is_offered(s, i))
      granted &=
          (s->granted_sms[i] = gpu_prepare_sms(sm_plan_split(s->card->partition_sms[i]))) > 0;
  return granted || s->pivoting != PIVOTS_BY_HOST;
}
