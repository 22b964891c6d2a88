// A signal handler that interrupts Go code must run on the alternate stack, since a goroutine's is too small for it.
// Go adds SA_ONSTACK to the handlers that it finds when it starts. This adds it to those that the host installs later.
#include "audit.h"

#include <signal.h>
#include <sys/syscall.h>

#include "signalstack.h"

static int core_is_loaded;

// Go unblocks some signals in every thread that it runs on, which would take them from a host that blocks them to read
// them with sigwait or signalfd. It has no setting for that, so the flag is cleared in its table, before it starts.
void prepare_core_for_signals(const struct link_map *core, const struct image *image) {
  enum { UNBLOCK = 1 << 7, FIRST_REAL_TIME = 34 };
  struct {
    int32_t flags;
    const char *name;
    size_t length;
  } *table;
  core_is_loaded = 1;
  struct symbols symbols = symbols_of(image, SHT_SYMTAB);
  const Elf64_Sym *symbol = find_symbol(&symbols, "runtime.sigtable", 1);
  if (!symbol || symbol->st_size != NSIG * sizeof *table) return;
  table = (void *)(core->l_addr + symbol->st_value);
  table[SIGCHLD].flags &= ~UNBLOCK;
  table[SIGPROF].flags &= ~UNBLOCK;
  table[FIRST_REAL_TIME].flags &= ~UNBLOCK;
}

static void move_to_alternate_stack(int number) {
  struct {
    uintptr_t handler;
    unsigned long flags, restorer, mask;
  } action = {0}; // the kernel's layout
  if (!core_is_loaded || system_call(SYS_rt_sigaction, number, 0, (long)&action, sizeof action.mask, 0, 0)) return;
  if (action.handler <= (uintptr_t)SIG_IGN || action.flags & SA_ONSTACK) return;
  action.flags |= SA_ONSTACK;
  system_call(SYS_rt_sigaction, number, (long)&action, 0, sizeof action.mask, 0, 0);
}

static __typeof__(sigaction) *real_sigaction;
static __typeof__(sigaltstack) *real_sigaltstack;
static __typeof__(signal) *real_signal, *real_sysv_signal;

static int wrapped_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (!action || !core_is_loaded) return real_sigaction(number, action, old);
  struct sigaction changed = *action;
  changed.sa_flags |= SA_ONSTACK;
  return real_sigaction(number, &changed, old);
}

// A runtime such as Rust's removes a thread's stack without looking whose it now is, and Go then ends the process at its
// next signal. So Heddle's stays.
static int wrapped_sigaltstack(const stack_t *stack, stack_t *old) {
  stack_t current;
  int removes = core_is_loaded && stack && stack->ss_flags & SS_DISABLE && !real_sigaltstack(NULL, &current);
  return real_sigaltstack(removes && current.ss_size == SIGNAL_STACK_SIZE - GUARD_SIZE ? NULL : stack, old);
}

static sighandler_t install(__typeof__(signal) *real, int number, sighandler_t handler) {
  sighandler_t old = real(number, handler);
  move_to_alternate_stack(number);
  return old;
}

static sighandler_t wrapped_signal(int number, sighandler_t handler) { return install(real_signal, number, handler); }
static sighandler_t wrapped_sysv_signal(int number, sighandler_t handler) { return install(real_sysv_signal, number, handler); }

uintptr_t wrap_signal_function(const char *name, uintptr_t address) {
  if (!compare(name, "sigaction")) {
    real_sigaction = (void *)address;
    return (uintptr_t)wrapped_sigaction;
  }
  if (!compare(name, "sigaltstack")) {
    real_sigaltstack = (void *)address;
    return (uintptr_t)wrapped_sigaltstack;
  }
  if (!compare(name, "signal")) {
    real_signal = (void *)address;
    return (uintptr_t)wrapped_signal;
  }
  if (!compare(name, "__sysv_signal")) {
    real_sysv_signal = (void *)address;
    return (uintptr_t)wrapped_sysv_signal;
  }
  return address;
}
