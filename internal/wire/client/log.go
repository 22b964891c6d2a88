package client

import (
	"io"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// log writes the entries of a recording. Client.mu guards it. Its methods do nothing on nil.
type log struct {
	to        io.WriteCloser
	complain  func(format string, args ...any)
	buffer    []byte
	failed    bool
	said      map[any]bool // the keys, notes and questions that need no repeating
	settings  uint64       // counts changes to kernels, after which questions are new again
	ofThreads bool         // the calls come from a C program's threads, and not from goroutines
	thread    int
}

func newLog(to io.WriteCloser, complain func(string, ...any)) *log {
	return &log{to: to, complain: complain, said: map[any]bool{}}
}

func (l *log) add(e *pb.Entry) {
	if l.failed {
		return
	}
	var err error
	if l.buffer, err = wire.AppendFrame(l.buffer, e); err != nil {
		l.fail(err)
	} else if len(l.buffer) >= wire.Chunk {
		l.flush()
	}
}

// flush ends each call, so that a program that crashes loses nothing.
func (l *log) flush() {
	if l == nil || len(l.buffer) == 0 {
		return
	}
	_, err := l.to.Write(l.buffer)
	if l.buffer = l.buffer[:0]; err != nil {
		l.fail(err)
	}
}

func (l *log) fail(err error) {
	l.failed, l.buffer = true, nil
	l.complain("the rest of this process is not recorded: %v", err)
}

func (l *log) close() error {
	if l == nil {
		return nil
	}
	return l.to.Close()
}

// first reports whether this is the first time that it is given a key.
func (l *log) first(key any) bool {
	if l == nil || l.said[key] {
		return false
	}
	l.said[key] = true
	return true
}

func (l *log) request(r *pb.Request) {
	if l != nil {
		l.add(&pb.Entry{Kind: &pb.Entry_Request{Request: r}})
	}
}

func (l *log) reply(r *pb.Reply) {
	if l != nil {
		l.add(&pb.Entry{Kind: &pb.Entry_Reply{Reply: r}})
	}
}

func (l *log) completion(done *pb.Completion) {
	if l != nil {
		l.reply(&pb.Reply{Kind: &pb.Reply_Completion{Completion: done}})
	}
}

func (l *log) digest(d *pb.Digest) {
	if l != nil {
		l.add(&pb.Entry{Kind: &pb.Entry_Digest{Digest: d}})
	}
}

func (l *log) note(n pb.Note) {
	if l.first(n) {
		l.add(&pb.Entry{Kind: &pb.Entry_Note{Note: n}})
	}
}

func (l *log) asked(keys []string) {
	var fresh []string
	for _, key := range keys {
		if l.first(key) {
			fresh = append(fresh, key)
		}
	}
	if fresh != nil {
		l.reply(&pb.Reply{Kind: &pb.Reply_Asked{Asked: &pb.Asked{Keys: fresh}}})
	}
}

// submitter notes which thread is submitting work.
func (l *log) submitter() {
	if l == nil || !l.ofThreads {
		return
	}
	if thread := unix.Gettid(); l.thread == 0 {
		l.thread = thread
	} else if thread != l.thread {
		l.note(pb.Note_NOTE_THREADS)
	}
}
