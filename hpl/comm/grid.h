/* The P x Q process grid. */
#ifndef HPL_COMM_GRID_H
#define HPL_COMM_GRID_H

#include "hpl/comm/group.h"

typedef struct {
  Group *all;
  Group *row;    /* this rank's process row: Q members, numbered by process column */
  Group *column; /* its process column: P members, numbered by process row */
} Grid;

/* Places the first p * q members of the team, along rows or down columns. The others get NULL. */
Grid *grid_new(const Group *team, int p, int q, bool column_major);
void grid_free(Grid *grid);

#endif
