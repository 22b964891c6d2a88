// The event that carries work to a heddle.GPU, and its answers back. Other elements include this file.
#ifndef HEDDLE_SST_MESSAGE_H
#define HEDDLE_SST_MESSAGE_H

#include <sst/core/event.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace Heddle {

// A serialised Request of heddle.proto on its way to the GPU, or a Reply on its way from it.
class Message : public SST::Event {
public:
  Message() = default;
  explicit Message(std::vector<uint8_t> bytes) : bytes(std::move(bytes)) {}

  std::vector<uint8_t> bytes;

  void serialize_order(SST::Core::Serialization::serializer &ser) override {
    Event::serialize_order(ser);
    SST_SER(bytes);
  }
  ImplementSerializable(Heddle::Message)
};

} // namespace Heddle

#endif
