// Two components that give a GPU work: one by messages, and one as a CPU does, by Balar's packets.
// Each adds two vectors, and ends the simulation with an error unless the sum is right.
#include <sst/core/sst_config.h> // SST needs this first

#include <sst/core/component.h>
#include <sst/core/interfaces/stdMem.h>
#include <sst/core/link.h>

#include <deque>
#include <fstream>
#include <functional>
#include <numeric>
#include <sstream>

#include "../message.h"
#include "add_messages.h"

namespace Heddle {

using SST::Interfaces::StandardMem;

class ExampleHost : public SST::Component {
protected:
  ExampleHost(SST::ComponentId_t id, SST::Params &params)
      : Component(id), ptxPath(params.find<std::string>("ptx")), count(params.find<uint32_t>("count", 1024)) {
    registerTimeBase("1ns");
    registerAsPrimaryComponent();
    primaryComponentDoNotEndSim();
  }

  void require(bool condition, const std::string &otherwise) {
    if (!condition) getSimulationOutput().fatal(CALL_INFO, 1, "%s: %s\n", getName().c_str(), otherwise.c_str());
  }

  void conclude(bool right) {
    require(right, "the GPU did not give the right sum");
    getSimulationOutput().output("%s: all %" PRIu32 " sums are right, after %" PRIu64 " ns\n", getName().c_str(), count, getCurrentSimTimeNano());
    primaryComponentOKToEndSim();
  }

  const std::string ptxPath;
  const uint32_t count;
};

class ExampleSender : public ExampleHost {
public:
  SST_ELI_REGISTER_COMPONENT(ExampleSender, "heddle", "ExampleSender", SST_ELI_ELEMENT_VERSION(1, 0, 0), "Adds vectors on a GPU, by messages",
                             COMPONENT_CATEGORY_PROCESSOR)
  SST_ELI_DOCUMENT_PARAMS({"ptx", "The path of add.ptx", NULL}, {"count", "The length of the vectors", "1024"})
  SST_ELI_DOCUMENT_PORTS({"gpu", "To a GPU's port commands", {"Heddle::Message"}})

  ExampleSender(SST::ComponentId_t id, SST::Params &params) : ExampleHost(id, params) {
    SST::Link *link = configureLink("gpu", new SST::Event::Handler<ExampleSender, &ExampleSender::onReply>(this));
    require(link, "connect the port gpu");
    client = {count, link, [](void *to, const uint8_t *bytes, size_t size) { static_cast<SST::Link *>(to)->send(new Message({bytes, bytes + size})); }};
  }

  void setup() override {
    std::stringstream ptx;
    require(bool(ptx << std::ifstream(ptxPath).rdbuf()), "cannot read " + ptxPath);
    adder_start(&client, ptx.str().c_str());
  }

private:
  void onReply(SST::Event *event) {
    const std::vector<uint8_t> &bytes = static_cast<Message *>(event)->bytes;
    if (int outcome = adder_hear(&client, bytes.data(), bytes.size())) conclude(outcome > 0);
    delete event;
  }

  adder client;
};

class ExampleCPU : public ExampleHost {
public:
  SST_ELI_REGISTER_COMPONENT(ExampleCPU, "heddle", "ExampleCPU", SST_ELI_ELEMENT_VERSION(1, 0, 0), "Adds vectors on a GPU, by Balar's packets",
                             COMPONENT_CATEGORY_PROCESSOR)
  SST_ELI_DOCUMENT_PARAMS({"ptx", "The path of add.ptx", NULL}, {"count", "The length of the vectors", "1024"},
                          {"gpu_addr", "The address of the GPU's window", NULL})
  SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS({"memory", "Its memory, from address 0, and the window", "SST::Interfaces::StandardMem"})

  ExampleCPU(SST::ComponentId_t id, SST::Params &params) : ExampleHost(id, params), window(params.find<uint64_t>("gpu_addr")), values(3 * count) {
    memory = loadUserSubComponent<StandardMem>("memory", SST::ComponentInfo::SHARE_NONE, getDefaultTimeBase(),
                                               new StandardMem::Handler<ExampleCPU, &ExampleCPU::onResponse>(this));
    require(memory, "fill the slot memory");
    program();
  }

  void init(unsigned phase) override { memory->init(phase); }

  void setup() override {
    memory->setup();
    proceed();
  }

private:
  enum Call : uint32_t { REG_FAT_BINARY = 1, REG_FUNCTION, MEMCPY, CONFIG_CALL, SET_ARG, LAUNCH, FREE, MALLOC = 9 };
  enum : uint64_t { PACKET = 0x1000, VECTORS = 0x2000, STUB = 0x400000, LINE = 64, TO_DEVICE = 1, TO_HOST = 2 };

  void program() {
    const uint64_t size = sizeof(uint32_t) * count;
    std::iota(values.begin(), values.begin() + 2 * count, 0);
    access(true, VECTORS, values.data(), 2 * size);
    call(REG_FAT_BINARY, [this] { ptxPath.copy(packet + 8, 255); });
    call(REG_FUNCTION, [this] { put(8, {result(), STUB}), strcpy(packet + 24, "add"); });
    call(MALLOC, [=] { put(16, {3 * size}); });
    call(MEMCPY, [=] { put(8, {onDevice = result(), VECTORS, 2 * size}), put(56, {TO_DEVICE}); });
    call(CONFIG_CALL, [this] { put<uint32_t>(24, {(count + 255) / 256, 1, 1, 256, 1, 1}); });
    for (uint64_t i = 0; i < 3; i++) call(SET_ARG, [=] { put(8, {onDevice + i * size, 8, 8 * i}); });
    call(SET_ARG, [this] { put(16, {4, 24, count}); });
    call(LAUNCH, [this] { put(8, {STUB}); });
    call(MEMCPY, [=] { put(8, {VECTORS + 2 * size, onDevice + 2 * size, size}), put(56, {TO_HOST}); });
    call(FREE, [this] { put(8, {onDevice}); });
    access(false, VECTORS + 2 * size, &values[2 * count], size);
    steps.push_back([this] {
      bool right = true;
      for (uint32_t i = 0; i < count; i++) right &= values[2 * count + i] == values[i] + values[count + i];
      conclude(right);
    });
  }

  // Stores a packet, stores its address in the window, loads from the window, and reads the return packet.
  void call(Call number, std::function<void()> fill) {
    steps.push_back([=] {
      memset(packet, 0, sizeof packet);
      put<uint32_t>(0, {number, true});
      fill();
    });
    access(true, PACKET, packet, sizeof packet);
    access(true, window, &packetAddress, sizeof packetAddress);
    access(false, window, &packetAddress, sizeof packetAddress);
    access(false, PACKET, returned, sizeof returned);
    steps.push_back([=] { require(returned[0] == number && packetAddress == PACKET, "call " + std::to_string(number) + " failed"); });
  }

  template <class T = uint64_t> void put(size_t offset, std::common_type_t<std::initializer_list<T>> fields) {
    memcpy(packet + offset, fields.begin(), sizeof(T) * fields.size());
  }

  uint64_t result() const { return returned[2]; }

  // Adds a step for each line of a store or a load.
  void access(bool store, uint64_t address, void *buffer, uint64_t size) {
    for (uint64_t offset = 0; offset < size; offset += LINE)
      steps.push_back([=] {
        const uint64_t at = address + offset, piece = std::min<uint64_t>(LINE, size - offset);
        loading = static_cast<uint8_t *>(buffer) + offset;
        StandardMem::Request *request;
        if (store)
          request = new StandardMem::Write(at, piece, {loading, loading + piece});
        else
          request = new StandardMem::Read(at, piece);
        if (address == window) request->setNoncacheable();
        memory->send(request);
      });
  }

  void proceed() {
    for (loading = nullptr; !loading && !steps.empty(); steps.pop_front()) steps.front()();
  }

  void onResponse(StandardMem::Request *response) {
    if (auto *read = dynamic_cast<StandardMem::ReadResp *>(response)) std::copy(read->data.begin(), read->data.end(), loading);
    delete response;
    proceed();
  }

  StandardMem *memory;
  const uint64_t window;
  std::deque<std::function<void()>> steps;
  uint8_t *loading = nullptr; // the buffer of the access that is under way

  std::vector<uint32_t> values; // both inputs, then the sum
  char packet[536];
  uint64_t returned[3]; // the call's number below its status, whether it is done, and its result
  uint64_t packetAddress = PACKET, onDevice = 0;
};

} // namespace Heddle
