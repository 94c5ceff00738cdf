#include "hpl/xhpl/judge/links.h"

#include "hpl/xhpl/judge/criteria.h"
#include "hpl/xhpl/judge/rates.h"

#include <math.h>
#include <stdlib.h>

/* The time of a shorter message is mostly noise, unless it takes this long even on the fastest
 * links. */
static const double LONG_MESSAGE = 16 << 20, LONG_SECONDS = 5e-3;

/* A link clears its ends only if it is this much faster than every link like it that failed. */
static const double CLEAR_MARGIN = 1.15;

double link_rate(const PairFigures *figures) { return fmin(figures->rates[0], figures->rates[1]); }

void observe_trials(LinkEvidence *evidence) {
  for (int kind = 0; kind < TRANSPORTS; kind++) {
    const TransportFailure *failure = &transports()->failures[kind];
    for (int i = 0; i < failure->message_count; i++) {
      const TrialMessage *message = &failure->messages[i];
      observe_link(&evidence->seen,
                   (LinkObservation){OF_TRIALS, message->from, message->to,
                                     .outcome = message->changed ? LINK_FAILED : LINK_PASSED});
    }
  }
}

static void count_loads(const Machine *machine, Links *links) {
  int ranks = machine->world->size;
  int *users = allocate((size_t)links->batches * (size_t)ranks, sizeof *users);
  for (const Pair *pair = links->pairs; pair < links->pairs + links->count; pair++) {
    int a = machine->ranks[pair->ends[0]].node;
    int b = machine->ranks[pair->ends[1]].node;
    users[pair->batch * ranks + a]++;
    if (b != a) users[pair->batch * ranks + b]++;
  }
  for (Pair *pair = links->pairs; pair < links->pairs + links->count; pair++) {
    int at_a = users[pair->batch * ranks + machine->ranks[pair->ends[0]].node];
    int at_b = users[pair->batch * ranks + machine->ranks[pair->ends[1]].node];
    pair->load = (int)min64(max64(at_a, at_b), MAX_LOAD);
  }
  free(users);
}

/* Links are alike if they take the same path, and are both within nodes or both between them. Those
 * under a heavier load set the standard too, but not those under a lighter one. */
typedef struct {
  bool within;
  int transport, load;
} LinkClass;

static bool sets_standard(LinkClass class, const Links *links, int i) {
  return links->pairs[i].within == class.within && links->pairs[i].load >= class.load &&
         (int)links->figures[i].transport == class.transport &&
         !isnan(link_rate(&links->figures[i]));
}

static bool is_of(LinkClass class, const Links *links, int i) {
  return sets_standard(class, links, i) && links->pairs[i].load == class.load;
}

/* A rank's links, in bytes in a second; zero where it has none. */
typedef struct {
  double median_out, fastest_out, fastest_in;
} RankRates;

/* A new array, by world rank. */
static RankRates *rates_by_rank(LinkClass class, const Links *links, int ranks) {
  RankRates *by_rank = allocate((size_t)ranks, sizeof *by_rank);
  Rates *sent = allocate((size_t)ranks, sizeof *sent);
  for (int i = 0; i < links->count; i++)
    for (int end = 0; end < 2 && sets_standard(class, links, i); end++) {
      const int *ends = links->pairs[i].ends;
      double rate = links->figures[i].rates[end];
      rates_add(&sent[ends[end]], rate);
      by_rank[ends[end]].fastest_out = fmax(by_rank[ends[end]].fastest_out, rate);
      by_rank[ends[!end]].fastest_in = fmax(by_rank[ends[!end]].fastest_in, rate);
    }
  for (int r = 0; r < ranks; r++) {
    if (sent[r].count > 0) by_rank[r].median_out = rates_at(sent[r], floor(sent[r].count / 2.0));
    rates_free(&sent[r]);
  }
  free(sent);
  return by_rank;
}

/* A bar never falls below an earlier test's, which `earlier` keeps. */
static Bars bars_for(const Options *options, const Links *links, Rates senders, double *earlier) {
  Bars bars = bars_among(senders, criteria_of(options).copy_share);
  double seconds = links->bytes / rates_quantile(senders, 1);
  if (links->bytes < LONG_MESSAGE &&
      !(findings_are_strict() && (options->slow_below || seconds >= LONG_SECONDS)))
    bars = (Bars){0};
  *earlier = fmax(*earlier, fmax(1e9 * options->min_link_gbs, bars.sure));
  return (Bars){*earlier, fmax(*earlier, bars.doubtful)};
}

/* Each sender counts with its median link, so an NVLink bridge or a shared rail sets no standard
 * for the other links. Where half the nodes are slow, so is every median. Between nodes, a rank
 * whose fastest link is slow beside the others' fastest is therefore held to those. */
typedef struct {
  RankRates *by_rank;
  Bars usual, fastest;
} Standard;

static Standard standard_for(LinkClass class, const Options *options, const Links *links, int ranks,
                             struct LinkBars *earlier) {
  Standard standard = {.by_rank = rates_by_rank(class, links, ranks)};
  Rates medians = {0};
  Rates fastest = {0};
  for (const RankRates *rank = standard.by_rank; rank < standard.by_rank + ranks; rank++) {
    if (rank->median_out == 0) continue;
    rates_add(&medians, rank->median_out);
    rates_add(&fastest, class.within ? rank->median_out : rank->fastest_out);
  }
  standard.usual = bars_for(options, links, medians, &earlier->usual);
  standard.fastest = bars_for(options, links, fastest, &earlier->fastest);
  rates_free(&medians);
  rates_free(&fastest);
  return standard;
}

static Bars bars_of_link(const Standard *standard, const Pair *pair, int from) {
  double best = fmin(standard->by_rank[pair->ends[from]].fastest_out,
                     standard->by_rank[pair->ends[!from]].fastest_in);
  return best < standard->fastest.sure ? standard->fastest : standard->usual;
}

static void observe_speeds(LinkObservations *seen, Links *links, LinkClass class,
                           const Standard *standard) {
  double clearing_rate = 0;
  for (int i = 0; i < links->count; i++)
    for (int end = 0; end < 2 && is_of(class, links, i); end++)
      if (links->figures[i].rates[end] < bars_of_link(standard, &links->pairs[i], end).doubtful)
        clearing_rate = fmax(clearing_rate, CLEAR_MARGIN * links->figures[i].rates[end]);
  for (int i = 0; i < links->count; i++) {
    Pair *pair = &links->pairs[i];
    for (int end = 0; end < 2 && is_of(class, links, i); end++) {
      double rate = links->figures[i].rates[end];
      Bars bars = bars_of_link(standard, pair, end);
      LinkOutcome outcome = rate < bars.doubtful   ? LINK_FAILED
                            : rate < clearing_rate ? LINK_MARGINAL
                                                   : LINK_PASSED;
      if (outcome == LINK_FAILED && pair->verdict == PAIR_OK) pair->verdict = PAIR_SLOW;
      observe_link(seen, (LinkObservation){OF_SPEED, pair->ends[end], pair->ends[!end], outcome,
                                           rate, bars.doubtful, .unsure = rate >= bars.sure});
    }
  }
}

void observe_pairs(LinkEvidence *evidence, const Machine *machine, const Options *options,
                   Links *links) {
  for (int i = 0; i < links->count; i++) {
    Pair *pair = &links->pairs[i];
    const PairFigures *figures = &links->figures[i];
    bool has_path = !isnan(link_rate(figures));
    pair->verdict =
        !has_path || figures->corrupt[0] || figures->corrupt[1] ? PAIR_CORRUPT : PAIR_OK;
    for (int end = 0; end < 2 && has_path; end++)
      observe_link(&evidence->seen,
                   (LinkObservation){OF_DATA, pair->ends[end], pair->ends[!end],
                                     .outcome = figures->corrupt[end] ? LINK_FAILED : LINK_PASSED});
  }
  count_loads(machine, links);
  for (int within = 0; within < 2; within++)
    for (int transport = 0; transport < TRANSPORTS; transport++)
      for (int load = 1; load <= MAX_LOAD; load++) {
        LinkClass class = {within, transport, load};
        Standard standard = standard_for(class, options, links, machine->world->size,
                                         &evidence->bars[within][transport][load]);
        observe_speeds(&evidence->seen, links, class, &standard);
        free(standard.by_rank);
      }
}

void evidence_clear(LinkEvidence *evidence) {
  free(evidence->seen.items);
  evidence->seen = (LinkObservations){0};
}

bool *nodes_with_failed_links(const LinkEvidence *evidence, const Machine *machine) {
  bool *in_doubt = allocate((size_t)machine->world->size, sizeof *in_doubt);
  for (int i = 0; i < evidence->seen.count; i++) {
    const LinkObservation *one = &evidence->seen.items[i];
    int from = machine->ranks[one->from].node;
    int to = machine->ranks[one->to].node;
    if (one->outcome == LINK_FAILED && from != to) in_doubt[from] = in_doubt[to] = true;
  }
  return in_doubt;
}

Findings judge_links(const Machine *machine, LinkEvidence *evidence, const Diagnoses *so_far) {
  Findings findings = {0};
  bool *wrong = known_culprits(machine, so_far, SYMPTOM_WRONG);
  bool *slow = known_culprits(machine, so_far, SYMPTOM_SLOW);
  diagnose_links(machine, &evidence->seen, OF_TRIALS, wrong, &findings);
  diagnose_links(machine, &evidence->seen, OF_DATA, wrong, &findings);
  diagnose_links(machine, &evidence->seen, OF_SPEED, slow, &findings);
  free(wrong);
  free(slow);
  evidence_clear(evidence);
  return findings;
}

void judge_link_criterion(Findings *findings, const Options *options, const Links *links) {
  if (links->count == 0 && options->min_link_gbs)
    findings_add(findings, FINDING_UNTESTED, (Subject){0},
                 "there is no link to hold against --min-link-gbs");
}
