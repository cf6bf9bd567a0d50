package httpapi

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"sync"
	"time"
)

const (
	// keepAlive is shorter than the idle timeouts of common proxies.
	keepAlive = 15 * time.Second
	// sendTimeout drops a client that has stopped reading.
	sendTimeout = 30 * time.Second
	// maxEventBytes bounds one line of a stream that is being read.
	maxEventBytes = 256 << 20
)

// Stream is a reply made of server-sent events. It keeps a quiet connection alive by itself.
type Stream struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	control *http.ResponseController
	pinger  *time.Timer
	closed  bool
}

// NewStream starts the reply and lifts the server's timeouts from it. The handler must call Close before it returns.
func NewStream(w http.ResponseWriter) *Stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	s := &Stream{w: w, control: http.NewResponseController(w)}
	_ = s.control.SetReadDeadline(time.Time{}) // a writer without deadlines has none to lift
	s.mu.Lock()
	s.pinger = time.AfterFunc(keepAlive, func() { _ = s.write([]byte(":\n\n")) })
	s.mu.Unlock()
	_ = s.write(nil) // if the client has left, the request's context says so
	return s
}

// Send writes one event with data as JSON. The id may be empty; neither it nor name may hold a line break.
func (s *Stream) Send(name, id string, data any) error {
	body, err := json.Marshal(data)
	if err != nil {
		return err
	}
	event := fmt.Appendf(nil, "event: %s\n", name)
	if id != "" {
		event = fmt.Appendf(event, "id: %s\n", id)
	}
	return s.write(fmt.Appendf(event, "data: %s\n\n", body))
}

func (s *Stream) write(text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return io.ErrClosedPipe
	}
	s.pinger.Reset(keepAlive)
	_ = s.control.SetWriteDeadline(time.Now().Add(sendTimeout))
	if _, err := s.w.Write(text); err != nil {
		return err
	}
	return s.control.Flush()
}

// Close ends all writing.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.pinger.Stop()
}

// Event is one server-sent event as a client reads it.
type Event struct {
	Name, ID string
	Data     []byte
}

// ReadEvents yields the events of a stream until it ends. A failure to read is yielded last.
func ReadEvents(r io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, maxEventBytes)
		var event Event
		for lines.Scan() {
			if len(lines.Bytes()) == 0 {
				if event.Data != nil {
					event.Data = event.Data[:len(event.Data)-1]
					if !yield(event, nil) {
						return
					}
				}
				event = Event{ID: event.ID}
				continue
			}
			field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
			value = bytes.TrimPrefix(value, []byte(" "))
			switch string(field) {
			case "event":
				event.Name = string(value)
			case "id":
				event.ID = string(value)
			case "data":
				event.Data = append(append(event.Data, value...), '\n')
			}
		}
		if err := lines.Err(); err != nil {
			yield(Event{}, err)
		}
	}
}
