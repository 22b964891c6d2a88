// The component heddle.GPU, which carries requests between SST and the library of heddle_gpu.h.
#ifndef HEDDLE_SST_GPU_H
#define HEDDLE_SST_GPU_H

#include <sst/core/component.h>
#include <sst/core/interfaces/stdMem.h>
#include <sst/core/link.h>

#include <heddle_gpu.h>

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

namespace Heddle {

using SST::Interfaces::StandardMem;

class GPU : public SST::Component {
public:
  SST_ELI_REGISTER_COMPONENT(GPU, "heddle", "GPU", SST_ELI_ELEMENT_VERSION(1, 0, 0), "A cycle-level GPU that runs CUDA and OpenCL",
                             COMPONENT_CATEGORY_PROCESSOR)

  SST_ELI_DOCUMENT_PARAMS(
      {"gpu", "v100, a100, h100, a TOML file or a gpgpusim.config", "that of the recording, or h100"},
      {"set", "A list of changes to the GPU's keys, each KEY=VALUE. The clock is sm.clock_mhz", "[]"},
      {"replay", "Work: a recording, or a cuda_calls.trace with its executable", ""},
      {"listen", "Work: the socket for one program's heddle run --connect", ""},
      {"executable", "The file with the kernels of a trace, or of the simulated CPU's program", ""},
      {"any_gpu", "Replay even if this GPU would have answered the program otherwise", "false"},
      {"exact", "Fail unless the replay has the recorded outputs, and the cycles that the program would have", "false"},
      {"attach", "Where requests leave for the memory slots: sm (before the L1) or l2 (behind the L2)", "sm"},
      {"memory_base", "The first address of the GPU's memory. It is needed with mmio_iface, since writes carry zeros", "0"},
      {"memory_size", "How many addresses follow it, if not the GPU's memory.size", ""},
      {"request_size", "The largest request to the memory slots: 32, 64 or 128, and at most a cache line", "32"},
      {"base_addr", "The address of the window of mmio_iface", "0"},
      {"mmio_size", "Its size", "512"},
      {"host_request_size", "The largest request to the host's memory, and at most a cache line", "64"},
      {"host_requests", "How many of those may be outstanding", "16"},
      {"out", "A folder for stats.json, as of heddle sim", ""},
      {"force", "Replace the results that are there", "false"})

  SST_ELI_DOCUMENT_PORTS({"commands", "Work: requests of heddle.proto, and their replies", {"Heddle::Message"}})

  SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS(
      {"memory", "The GPU's memory. SM or slice i uses slot i modulo their number. With none, Heddle's own", "SST::Interfaces::StandardMem"},
      {"mmio_iface", "Work: the window through which a CPU sends Balar's call packets", "SST::Interfaces::StandardMem"},
      {"host_memory", "That CPU's memory, for packets and copies", "SST::Interfaces::StandardMem"})

  SST_ELI_DOCUMENT_STATISTICS(
      {"kernels", "Launches that have ended", "launches", 1},
      {"kernel_cycles", "The length of each launch", "cycles", 1},
      {"warp_instructions", "PTX instructions of each launch, by warps", "instructions", 1},
      {"thread_instructions", "The same, by threads", "instructions", 1},
      {"stall_global_memory", "Issue slots of each launch that waited for global memory", "slots", 2},
      {"stall_memory_queue", "Issue slots of each launch that waited for room for a request", "slots", 2},
      {"l1_read_sectors", "Reads of Heddle's own L1", "sectors", 2},
      {"l1_read_hits", "Those that hit", "sectors", 2},
      {"l2_read_sectors", "Reads of Heddle's own L2", "sectors", 2},
      {"l2_read_hits", "Those that hit", "sectors", 2},
      {"copy_bytes", "The size of each copy or fill", "bytes", 1},
      {"copy_cycles", "Its time in a copy engine", "cycles", 1},
      {"differing_outputs", "Outputs of a replay that were not as recorded", "outputs", 1},
      {"read_bytes", "The size of each read of the memory slots", "bytes", 1},
      {"write_bytes", "The size of each write or atomic", "bytes", 1},
      {"latency", "The round trip of each", "cycles", 1},
      {"host_read_bytes", "The size of each read of the host's memory", "bytes", 1},
      {"host_write_bytes", "The size of each write", "bytes", 1},
      {"host_latency", "The round trip of each", "cycles", 1})

  GPU(SST::ComponentId_t id, SST::Params &params);
  ~GPU() override;

  void init(unsigned phase) override;
  void setup() override;
  void complete(unsigned phase) override;
  void finish() override;
  void emergencyShutdown() override;

private:
  using Statistic = SST::Statistics::Statistic<uint64_t>;
  struct Traffic {
    Statistic *reads, *writes, *latency;
  };
  struct Counter {
    const char *name;
    Statistic *statistic;
    uint64_t total;
  };
  struct Outstanding {
    uint64_t tag;
    SST::SimTime_t since;
    Statistic *latency;
  };

  std::vector<std::string> options(SST::Params &params);
  void connect(SST::Params &params, SST::TimeConverter cycle);
  void registerStatistics();
  int check(int status);
  void require(bool condition, const char *otherwise);

  bool onClock(SST::Cycle_t);
  void onHold(SST::Event *);
  void onMessage(SST::Event *event);
  void onWindow(StandardMem::Request *access);
  void onMemory(StandardMem::Request *response);

  void advance(uint32_t cycles);
  void send(const heddle_gpu_request &request);
  void respond(std::vector<uint8_t> bytes);
  void count();

  heddle_gpu *gpu = nullptr;
  bool done = false;

  SST::Link *commands = nullptr, *hold = nullptr;
  std::vector<StandardMem *> memory, interfaces;
  StandardMem *window = nullptr, *host = nullptr;
  std::deque<StandardMem::Request *> accesses; // to the window
  std::unordered_map<StandardMem::Request::id_t, Outstanding> outstanding;

  Traffic deviceTraffic{}, hostTraffic{};
  std::vector<Counter> counters;
};

} // namespace Heddle

#endif
