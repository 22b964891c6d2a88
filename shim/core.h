// The calls between libheddle-shim.so and the Go core.
#ifndef HEDDLE_CORE_H
#define HEDDLE_CORE_H

#include <stdint.h>

// Calls a function of the host program with up to four integer or pointer arguments.
typedef void heddle_callback_runner(uintptr_t function, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

// The number of return addresses that a heddle_caller gives.
#define HEDDLE_CALLER_FRAMES 24

// Returns where the current thread's call came from, if the program is being checked, and then nulls.
typedef void *const *heddle_caller(void);

// What the core's heddleOpen fills in.
struct heddle_core {
  // thread points at a thread-local word that belongs to the core, and starts as zero.
  int (*call)(uint32_t selector, void *words, uintptr_t *thread);
  void (*end_thread)(uintptr_t *thread);
  void (*drain)(void);
  void (*limit_cores)(int most); // before the first call
};

#endif
