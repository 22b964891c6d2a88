#include <stdio.h>

#include "_cgo_export.h"
#include "core.h"

static heddle_callback_runner *run_callback;
static heddle_caller *find_caller;

void heddleOpen(struct heddle_core *core, heddle_callback_runner *runner, heddle_caller *caller) {
  find_caller = caller;
  run_callback = runner;
  *core = (struct heddle_core){heddleCall, heddleEndThread, heddleDrain, heddleLimitCores};
  heddleStarted();
}

void *const *heddle_host_caller(void) { return find_caller(); }

void heddle_print(const char *text, size_t size) {
  fwrite(text, 1, size, stdout);
  fflush(stdout);
}

void heddle_call_host(uintptr_t function, uint64_t a, uint64_t b, uint64_t c, uint64_t d) { run_callback(function, a, b, c, d); }
