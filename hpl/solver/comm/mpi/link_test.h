/* Messages of known content, sent as a solve would send them. They serve the trial of a path, and
 * the test of a pair of ranks. */
#ifndef SOLVER_COMM_MPI_LINK_TEST_H
#define SOLVER_COMM_MPI_LINK_TEST_H

#include "hpl/solver/comm/mpi/calls.h"

typedef struct {
  Group *group;
  Transfer *transfer;
  size_t bytes; /* of each message */
  int slots;    /* how many it holds */
  char *host;
  char *messages; /* in the communication buffer, or without a GPU the same as `host` */
} LinkTest;

/* Of `settings` it needs on_device, staging_bytes and chunk_bytes. The caller maps the buffers.
 * With no slots it does not touch the GPU. */
LinkTest link_test_open(Group *group, int slots, size_t bytes, TransferSettings settings);
void link_test_close(LinkTest *test);

/* What a message holds differs with each of these, so that data that is lost or stale shows too. */
typedef struct {
  int from, to; /* members of the group */
  int pass;
} Content;

/* These two work on the host's copy, which the next two send to the device and fetch from it. */
void link_test_write(const LinkTest *test, int slot, Content content);
bool link_test_holds(const LinkTest *test, int slot, Content content, size_t bytes);
void link_test_upload(const LinkTest *test, size_t bytes);
void link_test_download(const LinkTest *test, size_t bytes);

/* Adds the start of a slot's message to the transfer. */
void link_test_add(const LinkTest *test, int slot, int from, int to, size_t bytes);

/* For a group of two, and slot 0. All ranks of `together` start at once, so that pairs that share
 * an adapter load it together. Both ends get the same results. */

/* The seconds for each of so many messages that go to and fro; the longer of the two ends'
 * times. */
double link_test_seconds(const LinkTest *test, const Group *together, int from, size_t bytes,
                         int legs);

typedef struct {
  double rate; /* bytes in a second */
  bool corrupt;
} OneWay;

/* The fastest pass counts: the first maps the pages, and noise only ever slows one. */
OneWay link_test_one_way(const LinkTest *test, const Group *together, int from, int passes);

#endif
