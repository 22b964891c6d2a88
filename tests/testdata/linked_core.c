// Stands in for libheddle.so where the core is part of the program, as Go's race detector needs it to be.
#define _GNU_SOURCE
#include <dlfcn.h>

void heddleOpen(void *core, void *runner, void *caller) {
  ((void (*)(void *, void *, void *))dlsym(RTLD_DEFAULT, "heddleOpen"))(core, runner, caller);
}
