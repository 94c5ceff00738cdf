#include "hpl/solver/comm/mpi/world.h"

#include "hpl/solver/comm/mpi/nccl.h"
#include "hpl/solver/comm/mpi/paths.h"

#include <stdlib.h>
#include <string.h>

static const Network NETWORK = {
    .sendrecv = mpi_sendrecv,
    .gather = mpi_gather,
    .split = mpi_split,
    .free = mpi_free_group,
    .paths = {[TRANSPORT_PEER] = &PEER_PATH,
              [TRANSPORT_MPI] = &MPI_PATH,
              [TRANSPORT_STAGED] = &STAGED_PATH},
    .nccl_progress = nccl_progress,
};

static Comm state;

Comm *world_comm(void) { return &state; }

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature */
static void on_mpi_error(MPI_Comm *handle, int *code, ...) {
  (void)handle;
  char text[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(*code, text, &length);
  comm_abort(&state, SOLVER_MPI_FAILED, "%s", text);
}

Group *world_start(int *argc, char ***argv, FailureHandler *on_failure) {
  int level;
  MPI_Init_thread(argc, argv, MPI_THREAD_SERIALIZED, &level);
  state.network = &NETWORK;
  state.on_failure = on_failure;
  MPI_Comm_size(MPI_COMM_WORLD, &state.world_size);
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(on_mpi_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  return mpi_group_of(&state, MPI_COMM_WORLD);
}

void world_stop(Group *world) {
  group_free(world);
  free(state.inbox);
  MPI_Finalize();
}

const char *world_library(void) {
  static char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(text, &length);
  text[strcspn(text, ",\n")] = '\0';
  for (char *tab; (tab = strchr(text, '\t'));) *tab = ' ';
  return text;
}
