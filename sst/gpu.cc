#include <sst/core/sst_config.h> // SST needs this first

#include "gpu.h"
#include "message.h"

#include <unistd.h>

#include <cstdlib>

namespace Heddle {

GPU::GPU(SST::ComponentId_t id, SST::Params &params) : Component(id) {
  std::vector<std::string> texts = options(params);
  std::vector<const char *> list;
  for (const std::string &text : texts) list.push_back(text.c_str());
  list.push_back(nullptr);
  gpu = heddle_gpu_open(list.data());
  require(gpu, heddle_gpu_error());

  uint64_t mhz;
  check(heddle_gpu_counter(gpu, "clock_mhz", &mhz));
  connect(params, registerClock(std::to_string(mhz) + "MHz", new SST::Clock::Handler<GPU, &GPU::onClock>(this)));
  registerStatistics();
  if (!commands && !window) { // the simulation lasts as long as a replay or a connected program
    registerAsPrimaryComponent();
    primaryComponentDoNotEndSim();
  }
}

GPU::~GPU() { GPU::emergencyShutdown(); }

// The library checks the parameters, and what follows from the links is added to them.
std::vector<std::string> GPU::options(SST::Params &params) {
  std::vector<std::string> list, changes;
  bool attached = getSubComponentSlotInfo("memory"), mapped = getSubComponentSlotInfo("mmio_iface");
  if (attached) list.push_back("attach=sm");
  if (mapped) list.push_back("work=packets");
  if (isPortConnected("commands")) list.push_back("work=messages");
  require(!params.contains("work") && !(mapped && isPortConnected("commands")), "its work comes from one of replay, listen, commands and mmio_iface");
  require(attached || !params.contains("attach"), "attach needs at least one memory slot");
  require(!attached || !mapped || params.contains("memory_base"), "give memory_base, clear of the CPU's data: the GPU's writes carry zeros");

  for (const std::string &key : params.getKeys())
    if (key != "set" && key != "base_addr" && key != "mmio_size") list.push_back(key + "=" + params.find<std::string>(key));
  if (std::string one = params.find<std::string>("set"); !one.empty() && one[0] != '[')
    changes.push_back(one);
  else
    params.find_array("set", changes);
  for (const std::string &change : changes) list.push_back("set=" + change);
  return list;
}

void GPU::connect(SST::Params &params, SST::TimeConverter cycle) {
  constexpr auto own = SST::ComponentInfo::SHARE_NONE;
  using Responses = StandardMem::Handler<GPU, &GPU::onMemory>;
  hold = configureSelfLink("hold", cycle, new SST::Event::Handler<GPU, &GPU::onHold>(this));
  commands = configureLink("commands", cycle, new SST::Event::Handler<GPU, &GPU::onMessage>(this));
  if (SST::SubComponentSlotInfo *slots = getSubComponentSlotInfo("memory")) {
    require(slots->isAllPopulated(), "the memory slots must be numbered from 0, with no gaps");
    for (int i = 0; i <= slots->getMaxPopulatedSlotNumber(); i++) memory.push_back(slots->create<StandardMem>(i, own, cycle, new Responses(this)));
  }
  interfaces = memory;
  if (!getSubComponentSlotInfo("mmio_iface")) return;
  window = loadUserSubComponent<StandardMem>("mmio_iface", own, cycle, new StandardMem::Handler<GPU, &GPU::onWindow>(this));
  window->setMemoryMappedAddressRegion(params.find<uint64_t>("base_addr", 0), params.find<uint64_t>("mmio_size", 512));
  host = loadUserSubComponent<StandardMem>("host_memory", own, cycle, new Responses(this));
  require(host, "mmio_iface needs host_memory, where the packets are");
  interfaces.insert(interfaces.end(), {window, host});
}

void GPU::registerStatistics() {
  auto statistic = [this](const std::string &name) { return registerStatistic<uint64_t>(name); };
  auto traffic = [&](const std::string &of) { return Traffic{statistic(of + "read_bytes"), statistic(of + "write_bytes"), statistic(of + "latency")}; };
  deviceTraffic = traffic("");
  hostTraffic = traffic("host_");
  for (const SST::ElementInfoStatistic &documented : ELI_getStatistics())
    if (uint64_t total; heddle_gpu_counter(gpu, documented.name, &total) == 0) counters.push_back({documented.name, statistic(documented.name), total});
}

void GPU::require(bool condition, const char *otherwise) {
  if (!condition) getSimulationOutput().fatal(CALL_INFO, 1, "%s: %s\n", getName().c_str(), otherwise);
}

int GPU::check(int status) {
  require(status >= 0, heddle_gpu_error());
  return status;
}

void GPU::init(unsigned phase) {
  for (StandardMem *interface : interfaces) interface->init(phase);
}

void GPU::setup() {
  for (StandardMem *interface : interfaces) interface->setup();
  hold->send(nullptr);
}

void GPU::complete(unsigned phase) {
  for (StandardMem *interface : interfaces) interface->complete(phase);
}

void GPU::finish() {
  for (StandardMem *interface : interfaces) interface->finish();
  check(heddle_gpu_close(std::exchange(gpu, nullptr)));
}

// Keeps the results so far, and removes the socket.
void GPU::emergencyShutdown() {
  if (gpu) heddle_gpu_close(std::exchange(gpu, nullptr));
}

bool GPU::onClock(SST::Cycle_t) {
  if (!done) advance(1);
  return done;
}

void GPU::onHold(SST::Event *) { advance(0); }

void GPU::onMessage(SST::Event *event) {
  auto *message = dynamic_cast<Message *>(event);
  require(message, "the port commands takes only Heddle::Message");
  check(heddle_gpu_submit(gpu, message->bytes.data(), message->bytes.size()));
  delete event;
}

void GPU::onWindow(StandardMem::Request *access) {
  auto *store = dynamic_cast<StandardMem::Write *>(access);
  require(store ? !store->data.empty() : dynamic_cast<StandardMem::Read *>(access) != nullptr, "the window takes only loads and stores");
  check(store ? heddle_gpu_submit(gpu, store->data.data(), store->data.size()) : heddle_gpu_submit(gpu, nullptr, 0));
  accesses.push_back(access);
}

void GPU::onMemory(StandardMem::Request *response) {
  if (auto sent = outstanding.extract(response->getID())) { // a cache may also tell of an invalidation
    if (response->getFail()) require(false, ("memory refused a request: " + response->getString()).c_str());
    auto *read = dynamic_cast<StandardMem::ReadResp *>(response);
    check(heddle_gpu_complete(gpu, sent.mapped().tag, read ? read->data.data() : nullptr, read ? read->data.size() : 0));
    sent.mapped().latency->addData(getCurrentSimTime() - sent.mapped().since);
  }
  delete response;
}

void GPU::advance(uint32_t cycles) {
  int state = check(heddle_gpu_tick(gpu, cycles));
  if (state & HEDDLE_GPU_REQUESTS)
    for (heddle_gpu_request request; check(heddle_gpu_pop_request(gpu, &request));) send(request);
  if (state & HEDDLE_GPU_RESPONSES) {
    void *bytes;
    for (size_t size; check(heddle_gpu_pop_response(gpu, &bytes, &size)); free(bytes))
      respond({static_cast<uint8_t *>(bytes), static_cast<uint8_t *>(bytes) + size});
  }
  if (state & HEDDLE_GPU_COUNTED) count();
  if (state & HEDDLE_GPU_HELD) { // an event with no delay stops SST's clock, and still lets it see signals
    usleep(20);
    hold->send(nullptr);
  }
  if ((done = state & HEDDLE_GPU_DONE)) primaryComponentOKToEndSim();
}

void GPU::send(const heddle_gpu_request &r) {
  const Traffic &traffic = r.host ? hostTraffic : deviceTraffic;
  const uint64_t virtualAddress = r.address; // for a TLB in the interface
  StandardMem::Request *request;
  if (r.kind == HEDDLE_GPU_READ)
    request = new StandardMem::Read(r.address, r.size, 0, virtualAddress);
  else
    request = new StandardMem::Write(r.address, r.size, {r.data, r.data + r.size}, false, 0, virtualAddress);
  (r.kind == HEDDLE_GPU_READ ? traffic.reads : traffic.writes)->addData(r.size);
  outstanding[request->getID()] = {r.tag, getCurrentSimTime(), traffic.latency};
  (r.host ? host : memory[r.source % memory.size()])->send(request);
}

void GPU::respond(std::vector<uint8_t> bytes) {
  if (commands) return commands->send(new Message(std::move(bytes)));
  StandardMem::Request *access = accesses.front();
  accesses.pop_front();
  if (access->needsResponse()) {
    StandardMem::Request *response = access->makeResponse();
    if (auto *load = dynamic_cast<StandardMem::ReadResp *>(response)) {
      bytes.resize(load->size);
      load->data = std::move(bytes);
    }
    window->send(response);
  }
  delete access;
}

void GPU::count() {
  for (Counter &counter : counters) {
    uint64_t before = counter.total;
    check(heddle_gpu_counter(gpu, counter.name, &counter.total));
    if (counter.total != before) counter.statistic->addData(counter.total - before);
  }
}

} // namespace Heddle
