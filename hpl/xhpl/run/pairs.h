/* Which links are tested, and their test. */
#ifndef XHPL_RUN_PAIRS_H
#define XHPL_RUN_PAIRS_H

#include "hpl/solver/comm/grid.h"
#include "hpl/xhpl/judge/links.h"

/* Of the ranks that have a team: all pairs within each node, and a ring of the nodes in which each
 * rank meets two others. So the number of batches does not grow with the machine. A rank that gives
 * a grid also meets the next of its row and of its column. `further` lists more pairs, two ranks
 * after two, and is the same on all ranks. Called by all ranks. */
Links pair_up(const Machine *machine, const Grid *grid, Ranks further);

/* Adds to such a list: one pair; every pair of a small machine, where that takes no longer than a
 * large node's; and pairs between each node that is marked and the node this far on round the
 * ring. */
void add_pair(Ranks *pairs, int a, int b);
void add_all_pairs_if_few(Ranks *further, const Machine *machine);
void add_pairs_at_distance(Ranks *further, const Machine *machine, const bool *marked,
                           int distance);

int nodes_with_teams(const Machine *machine);
void links_free(Links *links);

/* With all ranks, which all get every pair's figures. The transport must have these links. */
void test_links(const Machine *machine, Links *links, size_t bytes);

/* The rate at which this rank sent to the next member of a group; NaN if it is alone there. */
double rate_to_next(const Links *links, const Group *group);

#endif
