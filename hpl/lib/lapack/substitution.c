#include "hpl/lib/lapack/substitution.h"

#include "gpu/blas/transfer.h"
#include "hpl/solver/matrix/algebra.h"

#include <math.h>

enum { WIDEST_BLOCK = 2048, NARROWEST = 16, ALIGN = 16 };

/* Of so many columns in each of two buffers. */
static double bytes_of(View b, int64_t columns) {
  return 2.0 * sizeof(double) * (double)round_up(b.rows, 2) * (double)round_up(columns, 2);
}

static double bytes_of_rest(View b) { return 4.0 * (double)b.rows + 1024; }

double substitution_share(View b, double device_bytes) {
  if (view_empty(b)) return 0;
  return fmin(device_bytes / 4,
              bytes_of(b, b.cols) + bytes_of(b, min64(b.rows, WIDEST_BLOCK)) + bytes_of_rest(b));
}

static void lay_out(Substitution *s, View b) {
  Workspace *memory = &s->memory;
  double strip = bytes_of(b, s->strip) / 2 / sizeof(double);
  WORKSPACE_TAKE(memory, ARENA_WORK, s->unpermuted, strip);
  WORKSPACE_TAKE(memory, ARENA_WORK, s->permuted, strip);
  for (int i = 0; i < 2; i++)
    WORKSPACE_TAKE(memory, ARENA_WORK, s->blocks[i], bytes_of(b, s->block) / 2 / sizeof(double));
  WORKSPACE_TAKE(memory, ARENA_WORK, s->rows, b.rows);
  WORKSPACE_TAKE(memory, ARENA_HOST, s->host_rows, b.rows);
  WORKSPACE_TAKE(memory, ARENA_HOST, s->pivots, b.rows);
  WORKSPACE_TAKE(memory, ARENA_PINNED, s->diagonal, b.rows);
}

bool substitution_open(Substitution *s, View b, bool factors_on_host, double device_bytes) {
  *s = (Substitution){.memory = {.on_device = true, .align = ALIGN}};
  int64_t columns = 2 * (int64_t)fmax(0, (device_bytes - bytes_of_rest(b)) / bytes_of(b, 2));
  if (factors_on_host) s->block = min64(min64(b.rows, WIDEST_BLOCK), columns / 4 * 2);
  s->strip = min64(b.cols, columns - round_up(s->block, 2));
  if (s->strip < min64(b.cols, NARROWEST) ||
      (factors_on_host && s->block < min64(b.rows, NARROWEST)))
    return false;
  lay_out(s, b);
  if (!workspace_allocate(&s->memory, NULL)) return false;
  lay_out(s, b);
  for (int i = 0; i < 2; i++) s->used[i] = workspace_event(&s->memory);
  return !s->memory.lacks_handle;
}

void substitution_close(Substitution *s) { workspace_free(&s->memory); }

/* A matrix of that shape and storage order in a buffer. */
static View placed_in(double *buffer, View like) {
  return view_of(buffer, like.rows, like.cols, round_up(view_as_rows(like).cols, 2),
                 like.row_major);
}

/* cuBLAS may multiply by reciprocals, or by the inverses of blocks. So a triangle with an entry on
 * its diagonal that is not normal is halved, until that is alone. */
static void solve_on_device(const Trsm *op, const double *diagonal) {
  const double lift = 0x1p600; /* makes a subnormal entry's reciprocal finite */
  int64_t n = op->t.rows;
  int64_t normal = op->unit ? n : 0;
  while (normal < n && isnormal(diagonal[normal])) normal++;
  if (normal == n || (n == 1 && fpclassify(*diagonal) != FP_SUBNORMAL)) {
    gpu_trsm(GPU_QUEUE_BULK, op);
  } else if (n == 1) {
    gpu_scale(GPU_QUEUE_BULK, op->b, lift);
    gpu_scale(GPU_QUEUE_BULK, op->b, 1 / (lift * *diagonal));
  } else {
    int64_t top = op->lower ? n / 2 : n - n / 2;
    TrsmHalves halves = trsm_halves(op, top);
    solve_on_device(&halves.early, diagonal + (op->lower ? 0 : top));
    gpu_gemm(GPU_QUEUE_BULK, &halves.update);
    solve_on_device(&halves.late, diagonal + (op->lower ? top : 0));
  }
}

static void solve_in_blocks(const Substitution *s, const Trsm *op) {
  int64_t n = op->t.rows;
  int64_t count = ceil_div(n, s->block);
  for (int64_t k = 0; k < count && !gpu_failed(); k++) {
    int64_t first = (op->lower ? k : count - 1 - k) * s->block;
    int64_t width = min64(s->block, n - first);
    int64_t top = op->lower ? first : 0;
    int64_t others = op->lower ? n - first - width : first;
    View host = view_block(op->t, top, first, width + others, width);
    View block = placed_in(s->blocks[k % 2], host);
    gpu_event_await(GPU_QUEUE_UPLOAD, s->used[k % 2]);
    gpu_transfer(GPU_QUEUE_UPLOAD, block, host);
    View x = view_rows(op->b, first, width);
    solve_on_device(&(Trsm){1, view_rows(block, first - top, width), x, op->lower, op->unit},
                    s->diagonal + first);
    int64_t other = op->lower ? first + width : 0;
    subtract_product(GPU_QUEUE_BULK, view_rows(op->b, other, others),
                     view_rows(block, other - top, others), x);
    gpu_event_record(GPU_QUEUE_BULK, s->used[k % 2]);
  }
}

static void solve_triangle(const Substitution *s, const Trsm *op) {
  if (s->block > 0)
    solve_in_blocks(s, op);
  else
    solve_on_device(op, s->diagonal);
}

static void list_rows(const Substitution *s, const LapackCall *call) {
  int64_t n = call->b.rows;
  for (int64_t i = 0; i < n; i++) s->pivots[i] = (int32_t)pivot_at(call, i);
  list_swapped_rows(&(RowSwaps){call->b, s->pivots, .end = n}, s->host_rows);
  gpu_copy_bytes(GPU_QUEUE_BULK, s->rows, s->host_rows, (size_t)n * sizeof *s->rows);
}

/* P A = L U, so A's transpose is that of U, times that of L, times P. */
static void solve_strip(Substitution *s, bool transposed, View factors, View b) {
  View outer = placed_in(s->unpermuted, b);
  View inner = placed_in(s->permuted, b);
  View x = inner;
  /* One column would go to the kernel small_trsv. That divides each row by its diagonal entry
   * first, which overflows where columns differ wildly in scale. So it gets a second, of zeros. */
  if (b.cols == 1 && factors.row_major && !transposed) {
    x.cols = 2;
    set_zero(GPU_QUEUE_BULK, x);
  }
  View t = transposed ? view_transposed(factors) : factors;
  gpu_transfer(GPU_QUEUE_BULK, transposed ? inner : outer, b);
  if (!transposed)
    gpu_move_rows(GPU_QUEUE_BULK, &(MoveRows){inner, outer, .from_rows = s->rows, .count = b.rows});
  solve_triangle(s, &(Trsm){1, t, x, .lower = true, .unit = !transposed});
  solve_triangle(s, &(Trsm){1, t, x, .lower = false, .unit = transposed});
  if (transposed)
    gpu_move_rows(GPU_QUEUE_BULK, &(MoveRows){outer, inner, .to_rows = s->rows, .count = b.rows});
  gpu_drain();
  s->wrote |= !gpu_failed();
  gpu_transfer(GPU_QUEUE_BULK, b, transposed ? outer : inner);
}

void substitution_solve(Substitution *s, const LapackCall *call, View factors) {
  View b = call->b;
  list_rows(s, call);
  copy_diagonal(GPU_QUEUE_BULK, s->diagonal, factors);
  gpu_drain();
  for (int64_t first = 0; first < b.cols && !gpu_failed(); first += s->strip)
    solve_strip(s, call->transposed, factors, view_cols(b, first, min64(s->strip, b.cols - first)));
}
