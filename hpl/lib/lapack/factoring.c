#include "hpl/lib/lapack/factoring.h"

#include "gpu/blas/session.h"
#include "gpu/core/limits.h"

enum {
  NARROWEST_BLOCK = 16,
  MIN_RESIDENT_BLOCKS = 4,  /* below that, narrower panels leave more memory for the slabs */
  UNCHECKED_BYTES = 1 << 28 /* less is not worth reading the system's limits for */
};

static SolverOptions options_for(View a, Placement placement) {
  int64_t order = min64(a.rows, a.cols);
  bool on_host = placement == PLACE_HOST;
  int nb = tuned_block_size(gpu_tuning(), on_host ? NB_CPU : NB_ONE_GPU, (double)order);
  Variant variant = USUAL_VARIANT;
  variant.depth = !on_host;
  return (SolverOptions){.m = a.rows,
                         .n = a.cols,
                         .nb = (int)min64(nb, on_host ? order : round_up(order, NARROWEST_BLOCK)),
                         .p = 1,
                         .q = 1,
                         .placement = placement,
                         .variant = variant,
                         .keep_factors = true,
                         .general = true};
}

/* Linux overcommits, so an allocation that is too large would not fail but end the program. */
static bool open_lu(Factoring *f, const SolverOptions *options, const View *local) {
  double bytes = local ? 0 : lu_needs(options, &f->comm).host;
  if (bytes > UNCHECKED_BYTES && bytes > host_memory_free("", false)) return false;
  f->grid = grid_of_one(&f->comm);
  return lu_open(&f->lu, &f->grid, options, local) == SOLVER_OK;
}

bool factoring_open_on_host(Factoring *f, View a) {
  *f = (Factoring){0};
  SolverOptions options = options_for(a, PLACE_HOST);
  return open_lu(f, &options, a.row_major ? &a : NULL);
}

/* Emulation is fastest with wide panels, once a matrix has several of them. */
static SolverOptions fastest_options(View a) {
  SolverOptions options = options_for(a, PLACE_DEVICE);
  int64_t order = min64(a.rows, a.cols);
  int nb = tuned_block_size(gpu_tuning(), NB_EMULATED, (double)order);
  options.emulated = options.lent_workspace = session_may_emulate();
  if (options.emulated && order > nb) options.nb = nb;
  return options;
}

double factoring_max_bytes(View a) {
  SolverOptions options = fastest_options(a);
  return lu_needs(&options, &(Comm){0}).device;
}

/* The block columns of two slabs, the fewest and most equal ones that fit; or 0. */
static int64_t resident_blocks(SolverOptions options, Comm *comm, double device_bytes) {
  int64_t blocks = ceil_div(options.n, options.nb);
  int64_t fits = 0;
  for (int64_t too_many = blocks; too_many - fits > 1;) {
    options.slab_blocks = (fits + too_many) / 2;
    *(lu_needs(&options, comm).device <= device_bytes ? &fits : &too_many) = options.slab_blocks;
  }
  return fits < 2 ? 0 : 2 * ceil_div(blocks, ceil_div(blocks, fits / 2));
}

/* Every slab has the panels to its left fetched again. */
static bool repays_its_traffic(const SolverOptions *options) {
  double slab = (double)options->slab_blocks * options->nb / 2;
  double order = (double)min64(options->m, options->n);
  double entries = (double)options->m * (double)options->n;
  return gpu_is_worth(entries * order, sizeof(double) * entries * order / slab / 2);
}

bool factoring_open_on_gpu(Factoring *f, View a, double device_bytes) {
  *f = (Factoring){0};
  SolverOptions options = fastest_options(a);
  if (lu_needs(&options, &f->comm).device > device_bytes) /* wide panels are not worth a split */
    options.nb = options_for(a, PLACE_DEVICE).nb;
  for (;; options.nb = (int)round_up(options.nb / 2, NARROWEST_BLOCK)) {
    options.placement = PLACE_DEVICE;
    if (lu_needs(&options, &f->comm).device <= device_bytes) return open_lu(f, &options, NULL);
    options.placement = PLACE_SPLIT;
    options.slab_blocks = resident_blocks(options, &f->comm, device_bytes);
    if (options.slab_blocks >= MIN_RESIDENT_BLOCKS)
      return repays_its_traffic(&options) && open_lu(f, &options, NULL);
    if (options.nb <= NARROWEST_BLOCK) return false;
  }
}
