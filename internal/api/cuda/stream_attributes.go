package cuda

import "math"

func isStreamAttribute(id uint32) bool {
	switch id {
	case windowAttribute, syncPolicyAttribute, priorityAttribute, domainMapAttribute, domainAttribute:
		return true
	}
	return false
}

// checkHint checks the value of an attribute that changes nothing here.
func (d *Device) checkHint(id uint32, v AttributeValue) error {
	const (
		windowLimit, domainCount = 109, 126 // device attributes
		persisting               = 2
		blockingSync             = 4
	)
	valid := true
	switch low := uint32(v[0]); id {
	case windowAttribute:
		most, _ := d.TellAttribute(windowLimit)
		ratio, onHit, onMiss := math.Float32frombits(uint32(v[2])), uint32(v[2]>>32), uint32(v[3])
		valid = v[1] <= uint64(most) && ratio >= 0 && ratio <= 1 && onHit <= persisting && onMiss < persisting
	case syncPolicyAttribute:
		valid = low >= 1 && low <= blockingSync
	case domainMapAttribute:
		count, _ := d.TellAttribute(domainCount)
		valid = int(max(uint8(low), uint8(low>>8))) < count
	case domainAttribute:
		valid = low <= 1
	}
	if !valid {
		return InvalidValue
	}
	return nil
}

// Attribute returns a cudaStreamAttrID.
func (s *Stream) Attribute(id uint32) (AttributeValue, error) {
	defer s.Context.Device.Process.lockGraphs().unlock()
	value, set := s.hints[id]
	switch {
	case !isStreamAttribute(id):
		return value, InvalidValue
	case id == priorityAttribute:
		value[0] = uint64(uint32(s.Priority))
	case id == syncPolicyAttribute && !set:
		value[0] = 1 // automatic
	}
	return value, nil
}

// SetAttribute sets a cudaStreamAttrID. They are kept, and passed on to captured kernels, but change nothing.
func (s *Stream) SetAttribute(id uint32, value AttributeValue) error {
	if !isStreamAttribute(id) {
		return InvalidValue
	}
	if err := s.Context.Device.checkHint(id, value); err != nil {
		return err
	}
	defer s.Context.Device.Process.lockGraphs().unlock()
	if s.hints = withHint(s.hints, id, value); id == priorityAttribute {
		s.Priority = min(max(int32(value[0]), GreatestPriority), LeastPriority)
	}
	return nil
}

// CopyAttributes gives s the attributes of another stream of its context.
func (s *Stream) CopyAttributes(from *Stream) error {
	if s.Context != from.Context {
		return InvalidValue
	}
	defer s.Context.Device.Process.lockGraphs().unlock()
	s.hints, s.Priority = from.hints, from.Priority
	return nil
}

func (s *Stream) kernelHints() map[uint32]AttributeValue {
	defer s.Context.Device.Process.lockGraphs().unlock()
	return withHint(s.hints, priorityAttribute, AttributeValue{uint64(uint32(s.Priority))})
}
