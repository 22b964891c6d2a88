package cosim

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// messages is work from another part of the simulator, as requests of the protocol.
type messages struct {
	*GPU
	session *wire.Session

	mu      sync.Mutex
	replies []*pb.Reply
}

func (m *messages) start() error {
	opts, err := m.deviceOptions()
	if err == nil {
		m.session, err = wire.NewSession(opts, m.hear)
	}
	return err
}

func (m *messages) hear(r *pb.Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replies = append(m.replies, r)
}

func (m *messages) submit(data []byte) error {
	if len(data) > wire.MaxMessage {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(data), wire.MaxMessage)
	}
	request := &pb.Request{}
	if err := proto.Unmarshal(data, request); err != nil {
		return fmt.Errorf("a message is not a Request: %w", err)
	}
	m.session.Do(request)
	return nil
}

func (m *messages) step() (State, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.replies {
		data, err := proto.Marshal(r)
		if err != nil {
			return 0, err
		}
		m.responses.push(data)
	}
	m.replies = nil
	return 0, nil
}

func (m *messages) tick() { m.session.Tick(1) }

func (m *messages) close() error {
	if m.session == nil {
		return nil
	}
	return m.session.Close()
}
