// Host programs whose state or habits could upset Heddle.
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <cfenv>
#include <thread>

#include "check.h"

__global__ void halve(float *p) { *p *= 0.5f; }
__global__ void say(int n) { printf("device %d\n", n); }
__global__ void add(int *p) { atomicAdd(p, 1); }

static void compute() {
  int *sum = on_device<int>();
  add<<<4, 64>>>(sum);
  EQUAL(fetch(sum), 256);
  OK(cudaFree(sum));
}

static bool host_flushes() {
  volatile float tiny = 0x1p-126f;
  tiny = tiny * 0.5f;
  return tiny == 0;
}

static unsigned halved(unsigned bits) {
  unsigned *p = pinned<unsigned>();
  *p = bits;
  halve<<<1, 1>>>((float *)p);
  return fetch(p);
}

CASE(compute) { compute(); }

CASE(fast_math) {
  CHECK(host_flushes());
  EQUAL(halved(0x00000100), 0x00000080);
  CHECK(host_flushes());
}

CASE(rounding_mode) {
  fesetround(FE_UPWARD);
  EQUAL(halved(0x00000005), 0x00000002); // a tie, to even
  EQUAL(fegetround(), FE_UPWARD);
}

static volatile sig_atomic_t ticks;

// It needs more stack than a goroutine has.
template <int size> static void tick(int) {
  volatile char frame[size];
  for (size_t i = 0; i < sizeof frame; i++) frame[i] = -1;
  ticks = ticks + 1;
}

CASE(signal_handlers) {
  signal(SIGSEGV, [](int) { _exit(3); });
  compute();
  struct sigaction action = {};
  action.sa_handler = [](int) { _exit(4); };
  sigaction(SIGSEGV, &action, nullptr);
  signal(SIGALRM, tick<16 << 10>);
  itimerval often = {{0, 500}, {0, 500}};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (ticks < 200) compute();
  add<<<1, 1>>>(nullptr);
  EQUAL(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

CASE(handler_with_a_large_frame) {
  signal(SIGUSR1, tick<1 << 20>);
  auto interrupted = [] { compute(), raise(SIGUSR1); };
  interrupted();
  std::thread(interrupted).join();
  EQUAL(ticks, 2);
}

// A crash reporter may return, so that the fault happens again and ends the program.
CASE(one_shot_handler) {
  struct sigaction action = {};
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = tick<1>;
  sigaction(SIGSEGV, &action, nullptr);
  compute();
  raise(SIGSEGV);
  sigaction(SIGSEGV, nullptr, &action);
  EQUAL(ticks, 1);
  CHECK(action.sa_handler == SIG_DFL);
}

// A signal that the host blocks must stay pending for it, and not go to one of Heddle's threads.
CASE(blocked_signal) {
  for (int number : {SIGCHLD, SIGRTMIN, SIGPROF, SIGUSR1}) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_BLOCK, &set, nullptr);
    compute();
    kill(getpid(), number);
    usleep(20000);
    timespec now = {};
    EQUAL(sigtimedwait(&set, nullptr, &now), number);
  }
}

// Heddle's line about the fault has nowhere to go.
CASE(ignored_broken_pipe) {
  signal(SIGPIPE, SIG_IGN);
  int ends[2];
  OK(pipe(ends));
  close(ends[0]);
  dup2(ends[1], STDERR_FILENO);
  add<<<1, 1>>>(nullptr);
  EQUAL(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  CHECK(signal(SIGPIPE, SIG_IGN) == SIG_IGN);
}

CASE(open_file_limit) {
  rlimit limit;
  OK(getrlimit(RLIMIT_NOFILE, &limit));
  limit.rlim_cur = 100;
  OK(setrlimit(RLIMIT_NOFILE, &limit));
  compute();
  OK(getrlimit(RLIMIT_NOFILE, &limit));
  EQUAL(limit.rlim_cur, 100);
}

// Whatever Heddle needs files for comes after the program has taken them all.
CASE(no_files_left) {
  rlimit limit = {100, 100};
  OK(setrlimit(RLIMIT_NOFILE, &limit));
  OK(cudaFree(nullptr));
  while (dup(STDERR_FILENO) >= 0) continue;
  Gate gate;
  gate.close(0);
  usleep(30000);
  gate.open();
  compute();
}

// The compiler is not among the program's children.
CASE(no_children) {
  signal(SIGCHLD, tick<1>);
  std::atomic<bool> done{false};
  std::thread parent([&] {
    for (; !done; usleep(200)) CHECK(waitpid(-1, nullptr, WNOHANG) < 0 && errno == ECHILD);
  });
  compute();
  done = true;
  parent.join();
  EQUAL(ticks, 0);
}

CASE(ignored_children) {
  signal(SIGCHLD, SIG_IGN);
  compute();
}

static void in_child(void (*work)()) {
  int status;
  if (fork() == 0) work(), exit(0);
  wait(&status);
  EQUAL(status, 0);
}

CASE(fork) {
  int version;
  OK(cudaDriverGetVersion(&version));
  OK(cudaRuntimeGetVersion(&version));
  in_child(compute);
  compute();
  in_child([] { FAILS(cudaErrorInitializationError, cudaFree(nullptr)); });
  compute();
}

CASE(core_is_loaded_at_first_use) {
  auto loaded = [] {
    char command[64];
    snprintf(command, sizeof command, "grep -q libheddle.so /proc/%d/maps", getpid());
    return system(command) == 0;
  };
  OK(cudaGetLastError());
  CHECK(!loaded());
  OK(cudaFree(nullptr));
  CHECK(loaded());
}

CASE(print_order) {
  Gate gate;
  printf("host 1\n");
  gate.close(0);
  say<<<1, 1>>>(3);
  printf("host 2\n");
  gate.open();
  OK(cudaDeviceSynchronize());
  printf("host 4\n");
}

static struct Farewell {
  bool wanted;
  ~Farewell() {
    if (!wanted) return;
    compute();
    say<<<1, 1>>>(2);
  }
} farewell;

CASE(exit_with_work_queued) {
  farewell.wanted = true;
  say<<<1, 1>>>(1);
}

CASE(exit_with_a_stuck_kernel) {
  Gate().close(0);
  exit(5);
}

// The kernel has waited long enough to be worth compiling.
CASE(exit_while_compiling) {
  Gate gate;
  gate.close(0);
  usleep(30000);
  gate.open();
}

__global__ void count_to(int limit, int *p) {
  for (int i = 0; i < limit; i++) atomicAdd(p, 1);
}

// Rust's runtime, and others that report a stack overflow, remove a thread's alternate stack without looking whose it is.
// Go interrupts a thread that stays with it for long, and needs one then.
static void remove_signal_stack() {
  stack_t none = {nullptr, SS_DISABLE, 0};
  OK(sigaltstack(&none, nullptr));
}

static void count_for_long() {
  int *sum = on_device<int>(), launches = 0;
  for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end; launches++) count_to<<<1, 1>>>(20000, sum), fetch(sum);
  EQUAL(fetch(sum), 20000 * launches);
}

CASE(removed_signal_stack) {
  compute();
  remove_signal_stack();
  count_for_long();
}

CASE(own_signal_stack_removed_before_exit) {
  static char own[64 << 10];
  atexit(count_for_long);
  compute();
  stack_t stack = {own, 0, sizeof own};
  OK(sigaltstack(&stack, nullptr));
  remove_signal_stack();
}

CASE(exit_from_a_callback) {
  OK(cudaLaunchHostFunc(0, [](void *) { exit(7); }, nullptr));
  cudaDeviceSynchronize();
}
