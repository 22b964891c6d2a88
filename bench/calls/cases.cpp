// The calls that CUDA and OpenCL share. Each time is that of one call, or of one pair.
#include "harness.h"

static bool ticks(bool wait) {
  int launches = sized(5, 5000);
  Buffer<int> count(64);
  timed([&] { for (int i = 0; i < launches; i++) { LAUNCH(tick, 2, 32, count.dev); if (wait) finish(); } }, [&] { count.reset(); });
  per(launches);
  return count.read() == vector<int>(64, launches);
}

CASE(launch_and_wait) { return ticks(true); }
CASE(queued_launch) { return ticks(false); }

static bool round_trips(size_t bytes, int trips) {
  Buffer<int> data(bytes / sizeof(int));
  vector<int> out = integers(data.host.size(), 1000), back(out.size());
  timed([&] { for (int i = 0; i < trips; i++) { upload(data.dev, out.data(), bytes); download(back.data(), data.dev, bytes); } });
  per(trips);
  return back == out;
}

CASE(write_and_read_256B) { return round_trips(256, sized(5, 2000)); }
CASE(write_and_read_64MiB) { return round_trips(64 << 20, 1); }

// A launch uses the buffer, since a runtime may put off the allocation until then.
CASE(allocate_use_free) {
  int rounds = sized(5, 1000);
  vector<int> got(64), zeros(64);
  timed([&] {
    for (int i = 0; i < rounds; i++) {
      Handle h = allocate(64 << 10);
      upload(h, zeros.data(), 256);
      LAUNCH(tick, 2, 32, h);
      download(got.data(), h, 256);
      release(h);
    }
  });
  per(rounds);
  return got == vector<int>(64, 1);
}
