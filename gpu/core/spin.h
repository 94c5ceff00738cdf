/* The host's control of kernels that spin-wait for other ranks. Any thread may call these. */
#ifndef GPU_CORE_SPIN_H
#define GPU_CORE_SPIN_H

/* A spin that lasts longer than this ends, and the device counts as failed. Set it before the GPU
 * is opened. */
void gpu_set_patience(double seconds);

/* The rank that a kernel has long been waiting for, or -1. */
int gpu_spin_awaits(void);

/* Ends every spin, now and from now on: for a process that exits, or a GPU that has failed. */
void gpu_stop_spinning(void);

/* For gpu/cuda: the life of backend.watch, and a check for a timeout after kernels have ended. */
void spin_watch_open(void);
void spin_watch_close(void);
void spin_watch_check(void);

#endif
