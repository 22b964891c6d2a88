// Loads the Go core when it is first needed, and keeps the host's state out of it.
// Go does not survive fork, so a process stays free of it until it really uses a device.
#define _GNU_SOURCE
#include "shim.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"
#include "floatenv.h"
#include "hoststate.h"
#include "room.h"

enum state { UNLOADED, LOADING, READY, UNUSABLE };

struct deferred {
  struct deferred *next;
  uint32_t selector;
  uint64_t words[];
};

struct thread {
  uintptr_t in_core;
  int in_callback;
  struct signal_stack signal_stack;
  void *caller[HEDDLE_CALLER_FRAMES];
};

static _Atomic enum state state;
static atomic_bool exiting;
static atomic_bool registered; // kernels have been, since drain last became an exit handler
static int checking, most_cores, was_python;
static struct heddle_core core;
static struct host_state host_state;
static pthread_key_t thread_key;
static __thread struct thread this_thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards the list, and changes of state
static struct deferred *deferred, **deferred_end = &deferred;

static void *const *caller(void) { return this_thread.caller; }

static int enter(struct thread *thread, uint32_t selector, const void *words) {
  int first = !thread->in_core;
  if (first) add_signal_stack(&thread->signal_stack);
  if (checking) { // here, since no unwinder gets past Go's frames
    memset(thread->caller, 0, sizeof thread->caller);
    backtrace(thread->caller, HEDDLE_CALLER_FRAMES);
  }
  uint64_t saved = use_default_float_control();
  int status = core.call(selector, (void *)words, &thread->in_core);
  restore_float_control(saved);
  if (first) pthread_setspecific(thread_key, thread);
  return status;
}

static void end_thread(void *value) {
  struct thread *thread = value;
  if (state != READY || !thread->in_core) return;
  restore_signal_stack(&thread->signal_stack);
  uint64_t saved = use_default_float_control();
  core.end_thread(&thread->in_core);
  restore_float_control(saved);
  remove_signal_stack(&thread->signal_stack);
}

extern int Py_IsInitialized(void) __attribute__((weak, visibility("default")));

// Python takes itself apart before any exit handler runs, and its callbacks crash from then on. A GPU would have dropped
// them with the process. A program that only embeds Python may go on without it.
static int python_has_ended(void) {
  return was_python && !Py_IsInitialized() && (exiting || !strncmp(program_invocation_short_name, "python", strlen("python")));
}

static void run_callback(uintptr_t function, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  if (python_has_ended()) return;
  uint64_t saved = get_float_control();
  this_thread.in_callback++;
  ((void (*)(uint64_t, uint64_t, uint64_t, uint64_t))function)(a, b, c, d);
  this_thread.in_callback--;
  restore_float_control(saved);
}

// Runs as an exit handler, before the destructors of what the work may use, and again after them for what they submit.
__attribute__((destructor)) static void drain(void) {
  exiting = 1;
  if (state != READY || this_thread.in_callback) return;
  add_signal_stack(&this_thread.signal_stack);
  restore_signal_stack(&this_thread.signal_stack);
  uint64_t saved = use_default_float_control();
  core.drain();
  restore_float_control(saved);
}

// Returns the core's heddleOpen. Go's threads inherit this thread's signal mask, and must not take the host's signals.
static void *open_core(void) {
  Dl_info self;
  char path[PATH_MAX];
  if (!dladdr((void *)open_core, &self)) return NULL;
  const char *slash = strrchr(self.dli_fname, '/');
  snprintf(path, sizeof path, "%.*slibheddle.so", slash ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname);

  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return library ? dlsym(library, "heddleOpen") : NULL;
}

static void start_core(void (*open)(struct heddle_core *, heddle_callback_runner *, heddle_caller *)) {
  add_signal_stack(&this_thread.signal_stack);
  open(&core, run_callback, caller);
  core.limit_cores(most_cores);
  was_python = Py_IsInitialized && Py_IsInitialized();
  restore_host_state(&host_state);
  pthread_key_create(&thread_key, end_thread);
  while (deferred) {
    struct deferred *call = deferred;
    deferred = call->next;
    enter(&this_thread, call->selector, call->words);
    free(call);
  }
  deferred_end = &deferred;
  const char *folder = getenv("HEDDLE_CHECK");
  checking = folder && *folder;
  registered = 1;
}

static int load(void) {
  pthread_mutex_lock(&lock);
  if (state == UNLOADED) {
    save_host_state(&host_state);
    most_cores = room_for_go();
    state = most_cores ? LOADING : UNUSABLE;
  }
  pthread_mutex_unlock(&lock);
  if (state == UNUSABLE) return 0;

  uint64_t saved = use_default_float_control();
  // Outside the lock: another thread may hold the dynamic linker's, in a constructor that registers kernels.
  void *open = open_core();
  pthread_mutex_lock(&lock);
  if (state == LOADING) {
    if (open)
      start_core(open);
    else
      fprintf(stderr, "heddle: cannot load the core: %s\n", dlerror());
    state = open ? READY : UNUSABLE;
  }
  pthread_mutex_unlock(&lock);
  restore_float_control(saved);
  return state == READY;
}

static int call_core(uint32_t selector, const void *words) {
  if (state != READY && !load()) return CUDA_NOT_INITIALIZED;
  struct thread *thread = &this_thread;
  return thread->in_callback ? CUDA_NOT_PERMITTED : enter(thread, selector, words);
}

int heddle_cuda_call(uint32_t selector, const void *words) {
  int status = call_core(selector, words);
  // Exit handlers run last first, and drain must come before those that unregister kernels.
  if (registered && atomic_exchange(&registered, 0)) atexit(drain);
  return status;
}

int heddle_opencl_call(uint32_t selector, const void *words) {
  return state == READY || load() ? enter(&this_thread, selector, words) : OPENCL_OUT_OF_RESOURCES;
}

int heddle_defer(uint32_t selector, const void *words, size_t size) {
  pthread_mutex_lock(&lock);
  enum state seen = state;
  struct deferred *call = seen < READY ? malloc(sizeof *call + size) : NULL;
  if (call) {
    call->next = NULL;
    call->selector = selector;
    memcpy(call->words, words, size);
    *deferred_end = call;
    deferred_end = &call->next;
  }
  pthread_mutex_unlock(&lock);
  if (call) return 0;
  registered = 1;
  return call_core(selector, words);
}

int heddle_withdraw(uint64_t first_word) {
  if (exiting) return 0; // later destructors may still launch these kernels
  pthread_mutex_lock(&lock);
  for (deferred_end = &deferred; *deferred_end;) {
    struct deferred *call = *deferred_end;
    if (call->words[0] == first_word) {
      *deferred_end = call->next;
      free(call);
    } else {
      deferred_end = &call->next;
    }
  }
  int loaded = state == READY;
  pthread_mutex_unlock(&lock);
  return loaded;
}

int heddle_unsupported(const char *name, char *said) {
  if (!__atomic_exchange_n(said, 1, __ATOMIC_RELAXED)) fprintf(stderr, "heddle: %s is not supported\n", name);
  return CUDA_NOT_SUPPORTED;
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

static void after_fork_in_child(void) {
  if (state != UNLOADED) state = UNUSABLE;
  pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
