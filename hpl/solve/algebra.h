/* The solver's linear algebra on views, each as one call of HPL_dgemm, HPL_dtrsm or HPL_dcopy. */
#ifndef HPL_SOLVE_ALGEBRA_H
#define HPL_SOLVE_ALGEBRA_H

#include "gpu/view.h"

/* c -= a b */
void subtract_product(View c, View a, View b);

/* b = t^-1 b, with t's unit lower triangle, or its upper one. */
void solve_unit_lower(View t, View b);
void solve_upper(View t, View b);

/* Between views of one column. */
void copy_column(View to, View from);

void set_zero(View v);

#endif
