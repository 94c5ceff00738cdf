/* The scalar members of Tuning, each with an H100's value; tuning.h says which must not vary by
 * card. The struct, its defaults and the JSON's keys are all made from this list: each defines
 * TUNED(type, name, value) and includes it, so it has no guard. */

TUNED(int, multiprocessors, 132)
/* What one SM does in a second: flops of an update and of a panel, and bytes. */
TUNED(double, update_flops, 0.4e12)
TUNED(double, panel_flops, 0.3e12)
TUNED(double, bytes, 50e9)
/* A column that is pivoted through the host: its round trip, and its bytes for each row. */
TUNED(double, column_seconds, 20e-6)
TUNED(double, column_bytes, 100)
/* A product of depth k runs at about k / (k + overhead) of the rate of a deep one. FP16 products
 * count as emulated. */
TUNED(double, depth_overhead, 96)
TUNED(double, own_depth_overhead, 33)
TUNED(double, emulated_depth_overhead, 600)
TUNED(double, cpu_depth_overhead, 16)

/* A panel whose leaves choose their own pivots gets the largest partition, once it has at most
 * `short_panel` rows, and the update beside it at most `short_update` columns. */
TUNED(int, short_panel, 8192)
TUNED(int, short_update, 16384)
TUNED(int, rehearsed_rows, 4096) /* taller panels take kernels that the warm-up has not loaded */
TUNED(int, sections, 4)          /* blocks of columns that overlap their laswp with the update */
TUNED(int, tile, 128)            /* sections are whole multiples of this wide */
TUNED(int, cpu_section_columns, 1024) /* a CPU's sections are about this wide */
TUNED(int, align, 16)               /* cuBLAS is fastest on lines of multiples of so many doubles */
TUNED(int, bounce_doubles, 4 << 20) /* a split matrix crosses the bus in runs of this size */

TUNED(double, even_product, 1e9) /* from this m n k on, misaligned edges get calls of their own */
/* Our own DGEMM takes products of this depth that have this many tiles for each SM, and fill this
 * share of them. */
TUNED(int, own_least_depth, 128)
TUNED(int, own_least_waves, 8)
TUNED(double, own_least_fill, 0.9)
/* Emulation takes products of this depth whose result has this many rows and columns. Residues cost
 * in proportion to the operands, and rebuilding to the result, so thinner ones lose. */
TUNED(int, emulated_least_depth, 1024)
TUNED(int, emulated_least_side, 2048)
TUNED(int, least_spare, 24)         /* the SMs kept free for a panel, unless its leaves need more */
TUNED(int, swap_spare, 8)           /* and those kept for the laswp of a 1 x 1 grid */
TUNED(int, turn_depth, 32768)       /* SmPlan's usual yield_depth on a grid */
TUNED(int, most_halved_solve, 4096) /* the most right-hand sides for our recursive trsm */

/* HPL-MxP. A diagonal block has `mixed_share` SMs, and each of its columns lasts as long as one SM
 * takes for `mixed_column_flops` of an update. */
TUNED(int, mixed_share, 16)
TUNED(double, mixed_column_flops, 2.5e6)
TUNED(int, mixed_strip, 1024) /* a triangle is multiplied in strips of this width */
/* The most flops of one product of an update. */
TUNED(double, mixed_piece, 16e12)
TUNED(double, nccl_mixed_piece, 4e12)
TUNED(double, cpu_mixed_piece, 4e9)

#undef TUNED
