// What starting Go would otherwise change for the host.
#ifndef HEDDLE_HOSTSTATE_H
#define HEDDLE_HOSTSTATE_H

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "signalstack.h"

// The signals that Go handles. It passes on those that are not its own, but as if their actions had no flags.
static const int taken_signals[] = {SIGPIPE, SIGSEGV, SIGBUS, SIGFPE};
enum { TAKEN_SIGNALS = sizeof taken_signals / sizeof *taken_signals };

struct host_state {
  struct rlimit open_files;
  struct sigaction actions[TAKEN_SIGNALS];
};

static inline void save_host_state(struct host_state *state) {
  getrlimit(RLIMIT_NOFILE, &state->open_files);
  for (int i = 0; i < TAKEN_SIGNALS; i++) sigaction(taken_signals[i], NULL, &state->actions[i]);
}

// Go keeps a fault's signal where it can, so that a bad pointer given to a call is only an error.
static inline void restore_host_state(struct host_state *state) {
  setrlimit(RLIMIT_NOFILE, &state->open_files);
  for (int i = 0; i < TAKEN_SIGNALS; i++) {
    struct sigaction *action = &state->actions[i];
    action->sa_flags |= SA_ONSTACK;
    if (taken_signals[i] == SIGPIPE || action->sa_flags & SA_RESETHAND) sigaction(taken_signals[i], action, NULL);
  }
}

struct signal_stack {
  char *start; // null if none was added
  stack_t replaced;
};

// Gives this thread a large alternate stack, unless it has one.
static inline void add_signal_stack(struct signal_stack *stack) {
  const size_t size = SIGNAL_STACK_SIZE - GUARD_SIZE;
  if (stack->start || sigaltstack(NULL, &stack->replaced) || stack->replaced.ss_size >= size) return;
  char *start = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return;
  mprotect(start, GUARD_SIZE, PROT_NONE);
  sigaltstack(&(stack_t){.ss_sp = start + GUARD_SIZE, .ss_size = size}, NULL);
  stack->start = start;
}

// Gives this thread its stack back, if the host has put its own in place of that and then removed it.
static inline void restore_signal_stack(struct signal_stack *stack) {
  stack_t current;
  if (!stack->start || sigaltstack(NULL, &current) || !(current.ss_flags & SS_DISABLE)) return;
  stack->replaced = current;
  sigaltstack(&(stack_t){.ss_sp = stack->start + GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE - GUARD_SIZE}, NULL);
}

// For a thread that is ending. It takes no more signals, since Go may still count on the stack.
static inline void remove_signal_stack(struct signal_stack *stack) {
  if (!stack->start) return;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  stack_t current;
  if (sigaltstack(NULL, &current)) return;
  if (current.ss_sp != stack->start + GUARD_SIZE || !sigaltstack(&stack->replaced, NULL)) munmap(stack->start, SIGNAL_STACK_SIZE);
  stack->start = NULL;
}

#endif
