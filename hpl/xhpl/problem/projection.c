/* A step's time for each column is taken to follow from the area that it updates: along straight
 * lines through the places that were timed, and level below the last, where the panel's latency is
 * all that is left. */
#include "hpl/xhpl/problem/parts.h"

#include <math.h>

/* The shares of the columns that are left at each place. */
static const double PLACES[] = {1, 0.75, 0.5, 0.25, 0.125, 0.0625, 0.03125};

enum { MAX_PLACES = sizeof PLACES / sizeof *PLACES, FEW_BLOCKS = 16 };

typedef struct {
  /* Nothing hides the first panel, so the time until this column is taken as it is. */
  int64_t start_column;
  double start_seconds;
  int count;
  struct {
    double area, seconds;
  } points[MAX_PLACES]; /* by falling area */
} Curve;

/* Of what the panel of columns [first, end) updates, within the slab of columns [left, right). */
static double area_of(int64_t n, int64_t first, int64_t end, int64_t left, int64_t right) {
  double middle = (double)(first + end) / 2;
  return ((double)n - middle) * ((double)right - fmax(middle, (double)left));
}

/* Noise could make it any size, but a step neither gets cheaper with its area nor dearer for each
 * entry. */
static double first_slope(const Curve *curve) {
  double steepest = curve->points[0].seconds / curve->points[0].area;
  if (curve->count == 1) return steepest;
  double slope = (curve->points[0].seconds - curve->points[1].seconds) /
                 (curve->points[0].area - curve->points[1].area);
  return fmax(0, fmin(slope, steepest));
}

static double column_seconds(const Curve *curve, double area) {
  int i = 0;
  while (i < curve->count && curve->points[i].area > area) i++;
  if (i == 0) return curve->points[0].seconds + (area - curve->points[0].area) * first_slope(curve);
  if (i == curve->count) return curve->points[i - 1].seconds;
  double along =
      (area - curve->points[i].area) / (curve->points[i - 1].area - curve->points[i].area);
  return curve->points[i].seconds +
         along * (curve->points[i - 1].seconds - curve->points[i].seconds);
}

/* Times a few steps from a column on, as the slowest rank has them. Where the panel goes from one
 * process column to the next, more steps are needed to even that out. False if none were left. */
static bool add_point(Curve *curve, System *system, SampleSteps *sample_steps, int64_t first,
                      int64_t columns) {
  Sample sample;
  GpuEvent **marks = sample.marks;
  group_barrier(system->grid->all);
  for (int mark = 0; mark < MARKS; mark++) marks[mark] = gpu_event_new(system->on_device, true);
  sample_steps(system, first, system->options.q > 1 ? 4 : 2, &sample);
  wait_for_queue(system, GPU_QUEUE_BULK, NULL);
  double seconds[] = {gpu_event_seconds(marks[MARK_FIRST], marks[MARK_END]),
                      gpu_event_seconds(marks[MARK_START], marks[MARK_FIRST])};
  group_largest(system->grid->all, seconds, 2);
  for (int mark = 0; mark < MARKS; mark++) gpu_event_free(marks[mark]);
  if (sample.end == sample.first) return false;
  if (curve->count == 0) {
    curve->start_column = sample.first;
    curve->start_seconds = seconds[1];
  }
  curve->points[curve->count].area =
      area_of(system->matrix.order, sample.first, sample.end, 0, columns);
  curve->points[curve->count++].seconds = seconds[0] / (double)(sample.end - sample.first);
  return true;
}

/* Each slab takes the panels of all before it, and then its own. */
static double factoring_seconds(const System *system, const Curve *curve, int64_t columns) {
  int64_t n = system->matrix.order;
  double seconds = curve->start_seconds;
  for (int64_t left = 0; left < n; left += columns) {
    int64_t right = min64(n, left + columns);
    for (int64_t first = left ? 0 : curve->start_column; first < right; first += system->nb) {
      int64_t end = min64(right, first + system->nb);
      seconds += (double)(end - first) * column_seconds(curve, area_of(n, first, end, left, right));
    }
  }
  return seconds;
}

bool project_factoring(System *system, SampleSteps *sample_steps, double *seconds) {
  int64_t columns = min64(system->matrix.order, slab_global_end(&system->matrix));
  if (columns < FEW_BLOCKS * system->nb && system->matrix.order < 4 * FEW_BLOCKS * system->nb)
    return false;
  Curve curve = {0};
  int64_t last = -1;
  for (int place = 0; place < MAX_PLACES; place++) {
    int64_t first = (int64_t)((1 - PLACES[place]) * (double)columns) / system->nb * system->nb;
    if (first != last && !add_point(&curve, system, sample_steps, first, columns)) break;
    last = first;
  }
  if (curve.count > 0) *seconds = factoring_seconds(system, &curve, columns);
  return curve.count > 0;
}
