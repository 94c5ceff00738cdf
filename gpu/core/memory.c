/* Allocation in the three spaces. The backend knows its own blocks by address, so that routing a
 * call on them asks the driver nothing. */
#include "gpu/core/memory.h"

#include "gpu/core/device.h"
#include "gpu/core/parallel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

/* R580 drivers refuse to register 512 GiB or more in one call. */
static const size_t LARGEST_PIECE = (size_t)256 << 30;

typedef struct Block {
  char *start;
  size_t bytes;
  GpuSpace space;
  size_t piece; /* the size of each cudaHostRegister of it; 0 if there was none */
  struct Block *next;
} Block;

/* A session on the host holds no lock, and so keeps a list of its own. */
static Block **blocks(void) {
  static _Thread_local Block *of_session;
  return my_session == SESSION_ON_HOST ? &of_session : &backend.blocks;
}

static void touch_pages(const void *start, int64_t first, int64_t end) {
  for (int64_t page = first; page < end; page++) ((volatile char *)start)[page * 4096] = 0;
}

/* The pages are mapped here, so that no timed work pays for their faults. */
static void *host_alloc(size_t bytes) {
  void *memory;
  if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : 256, bytes) != 0) return NULL;
#ifdef MADV_HUGEPAGE
  if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  parallel_for(ceil_div((int64_t)bytes, 4096), (double)bytes, touch_pages, memory);
  return memory;
}

void *gpu_alloc(GpuSpace space, size_t bytes) {
  Block *block = space == GPU_HOST ? malloc(sizeof *block) : backend_part_new(sizeof *block);
  if (!block) return NULL;
  if (bytes == 0) bytes = 1;
  char *start = space == GPU_HOST ? host_alloc(bytes) : device_alloc(space, bytes);
  if (!start) {
    free(block);
    return NULL;
  }
  *block = (Block){.start = start, .bytes = bytes, .space = space, .next = *blocks()};
  *blocks() = block;
  return start;
}

static Block **link_to_block(const void *pointer) {
  Block **link = blocks();
  while (*link && (uintptr_t)pointer - (uintptr_t)(*link)->start >= (*link)->bytes)
    link = &(*link)->next;
  return link;
}

static void unpin_pieces(char *start, size_t bytes, size_t piece) {
  for (size_t at = 0; at < bytes; at += piece) device_unpin(start + at);
}

void gpu_free(void *memory) {
  Block **link = link_to_block(memory);
  Block *block = *link;
  if (!block) return;
  *link = block->next;
  if (block->piece) unpin_pieces(block->start, block->bytes, block->piece);
  if (block->space == GPU_HOST || block->piece)
    free(memory);
  else
    device_free(block->space, memory);
  free(block);
}

void *backend_part_new(size_t bytes) {
  void *part = calloc(1, bytes);
  if (!part) report_error(HPLGPU_DEVICE_FAILURE, "no host memory for %zu bytes of state", bytes);
  return part;
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* Returns the bytes that were locked before the first refusal. */
static size_t pin_pieces(char *start, size_t bytes, size_t piece) {
  size_t done = 0;
  while (done < bytes && device_pin(start + done, smaller(piece, bytes - done)))
    done += smaller(piece, bytes - done);
  return done;
}

/* A refusal of the first piece may be for its size, so a few smaller ones are tried. After that of
 * a later piece the system has no more to give, and the whole block stays unlocked. */
bool gpu_pin(void *memory) {
  enum { TRIES = 4 };
  Block *block = *link_to_block(memory);
  if (!block) return false;
  size_t piece = smaller(block->bytes, LARGEST_PIECE);
  size_t done = pin_pieces(block->start, block->bytes, piece);
  for (int tries = 1; done == 0 && tries < TRIES && piece > HUGE_PAGE; tries++) {
    piece = (size_t)round_up((int64_t)piece / 2, HUGE_PAGE);
    done = pin_pieces(block->start, block->bytes, piece);
  }
  if (done < block->bytes) {
    unpin_pieces(block->start, done, piece);
    return false;
  }
  block->piece = piece;
  block->space = GPU_PINNED;
  return true;
}

GpuSpace space_of(const void *pointer) {
  const Block *block = *link_to_block(pointer);
  if (block) return block->space;
  if (my_session == SESSION_ON_HOST || !gpu_in_use()) return GPU_HOST;
  GpuSpace space = device_space_of(pointer);
  /* After a failure that cannot be told. A session runs on, and must not touch it from the host. */
  return my_session == SESSION_ON_GPU && gpu_failed() ? GPU_DEVICE : space;
}

bool host_cannot_read(const void *pointer) {
  char byte;
  struct iovec to = {&byte, 1};
  struct iovec from = {(void *)pointer, 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
}

/* The bytes from here to the next registration of the same block, or SIZE_MAX. */
static size_t bytes_left_in_piece(const char *pointer) {
  const Block *block = *link_to_block(pointer);
  if (!block || !block->piece) return SIZE_MAX;
  return block->piece - (size_t)(pointer - block->start) % block->piece;
}

static size_t lines_in_piece(const char *pointer, size_t pitch, size_t bytes, size_t lines) {
  size_t left = bytes_left_in_piece(pointer);
  if (left < bytes) return 0;
  return (lines - 1) * pitch <= left - bytes ? lines : (left - bytes) / pitch + 1;
}

/* CUDA refuses a copy that spans two registrations, so it is cut where they meet. */
void gpu_copy_lines(GpuQueue queue, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                    size_t bytes, size_t lines) {
  for (size_t line = 0; line < lines;) {
    char *target = (char *)to + line * to_pitch;
    const char *source = (const char *)from + line * from_pitch;
    size_t whole = smaller(lines_in_piece(target, to_pitch, bytes, lines - line),
                           lines_in_piece(source, from_pitch, bytes, lines - line));
    if (whole > 0) {
      device_copy(queue, target, to_pitch, source, from_pitch, bytes, whole);
      line += whole;
    } else {
      size_t head = smaller(bytes_left_in_piece(target), bytes_left_in_piece(source));
      size_t rest = bytes - head;
      device_copy(queue, target, head, source, head, head, 1);
      gpu_copy_lines(queue, target + head, rest, source + head, rest, rest, 1);
      line++;
    }
  }
}

void gpu_copy_bytes(GpuQueue queue, void *to, const void *from, size_t bytes) {
  if (bytes == 0) return;
  if (on_device(to) || on_device(from))
    gpu_copy_lines(queue, to, bytes, from, bytes, bytes, 1);
  else
    memcpy(to, from, bytes);
}
