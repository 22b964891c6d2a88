// Go ends its process when it is refused addresses, a thread or its two descriptors. So these are tried before it starts.
#ifndef HEDDLE_ROOM_H
#define HEDDLE_ROOM_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
  LEAST_ADDRESSES_MIB = 1792,
  ARENAS_MIB_PER_CORE = 8 * 64, // what glibc's malloc may reserve for threads
  LEAST_FILES = 5, // for Go's poller and its watch on the CPU quota, and one to use
  FIXED_THREADS = 5,
  THREADS_PER_CORE = 5, // a worker, its stand-in during a call into C, and half of what running clang takes
  AMPLE_THREADS = 4096,
};

static inline int has_addresses(size_t mib) {
  const size_t size = mib << 20;
  void *room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return room != MAP_FAILED && !munmap(room, size);
}

// Each of Go's threads would get an arena from malloc, and under a low limit they would leave Go's own heap no room.
// Device memory takes half of what is left.
static inline void spare_addresses(void) {
  struct rlimit limit;
  if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY &&
      !has_addresses(LEAST_ADDRESSES_MIB + 2 * ARENAS_MIB_PER_CORE * sysconf(_SC_NPROCESSORS_ONLN)))
    mallopt(M_ARENA_MAX, 1);
}

static inline int has_files(int count) {
  if (count == 0) return 1;
  int file = eventfd(0, EFD_CLOEXEC);
  if (file < 0) return 0;
  int enough = has_files(count - 1);
  close(file);
  return enough;
}

// Trying threads would slow every start, so it is for a user or a container with a low limit.
static inline int threads_are_scarce(void) {
  struct rlimit limit;
  if (!getrlimit(RLIMIT_NPROC, &limit) && limit.rlim_cur <= AMPLE_THREADS) return 1;
  char most[16] = "";
  int file = open("/sys/fs/cgroup/pids.max", O_RDONLY | O_CLOEXEC);
  if (file < 0) file = open("/sys/fs/cgroup/pids/pids.max", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  long count = read(file, most, sizeof most - 1) > 0 ? atol(most) : 0; // 0 for "max"
  close(file);
  return count > 0 && count <= AMPLE_THREADS;
}

// Takes the number of threads still wanted, and returns how many could not be started. They all live at once.
static inline void *start_threads(void *wanted) {
  pthread_attr_t small;
  pthread_t next;
  if (!wanted || pthread_attr_init(&small)) return wanted;
  pthread_attr_setstacksize(&small, 1 << 20);
  int error = pthread_create(&next, &small, start_threads, (char *)wanted - 1);
  pthread_attr_destroy(&small);
  if (error) return error == EAGAIN ? wanted : NULL; // anything else is about the stack, and says nothing of the limit
  pthread_join(next, &wanted);
  return wanted;
}

// Returns how many cores there are threads for, or INT_MAX for all.
static inline int cores_with_threads(void) {
  if (!threads_are_scarce()) return INT_MAX;
  long wanted = FIXED_THREADS + THREADS_PER_CORE * sysconf(_SC_NPROCESSORS_ONLN);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  long missing = (long)start_threads((void *)wanted);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return missing ? (wanted - missing - FIXED_THREADS) / THREADS_PER_CORE : INT_MAX;
}

// Returns how many cores Go may use. If that is none, it has said why.
static inline int room_for_go(void) {
  int cores = 0, saved = errno;
  spare_addresses();
  if (!has_addresses(LEAST_ADDRESSES_MIB))
    fprintf(stderr, "heddle: cannot start without %d MiB of address space: raise ulimit -v\n", LEAST_ADDRESSES_MIB);
  else if (!has_files(LEAST_FILES))
    fprintf(stderr, "heddle: cannot start without %d more open files: raise ulimit -n\n", LEAST_FILES);
  else if ((cores = cores_with_threads()) <= 0)
    fprintf(stderr, "heddle: cannot start without %d more threads: raise ulimit -u, or the container's limit on processes\n",
            FIXED_THREADS + THREADS_PER_CORE);
  errno = saved;
  return cores > 0 ? cores : 0;
}

#endif
