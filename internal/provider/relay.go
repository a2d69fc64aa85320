package provider

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/settle/settle/internal/redact"
)

const (
	traceLevel = 3
	// relayDelay is how long a line may take to arrive after the reply that followed it.
	relayDelay = 250 * time.Millisecond
	// relayMemory is how long the secrets of an ended operation are still looked for.
	relayMemory = 10 * time.Second
	// maxHeldBytes bounds the lines that wait for an operation to end.
	maxHeldBytes = 16 << 20
)

var (
	levels    = map[string]int{"error": 0, "warn": 0, "info": 1, "debug": 2, "trace": traceLevel}
	levelMark = regexp.MustCompile(`(?i)(?:"@level":"|\[)(error|warn|info|debug|trace)["\]]`)
)

// relay passes a process's log on to a logger, redacted. A line may have a secret
// that only the reply to its call reveals as one, so it is held back until every
// operation that was running when it came has ended. A nil relay does nothing.
type relay struct {
	log    logr.Logger
	config *Config

	// flushing is held while lines are passed on, so that close can wait for that.
	flushing sync.Mutex

	mu         sync.Mutex
	operations []*watched
	lines      []heldLine
	bytes      int
	dropped    int
	armed      bool
	// closed means that the process is gone. No timer passes a line on from then on, since
	// the logger's owner may be gone by then too: each operation does so as it ends.
	closed bool
}

// watched is an operation that the process serves, or has served within relayMemory.
type watched struct {
	secrets      *redact.Secrets // nil for the process's own start
	holdsLines   bool
	began, ended time.Time
}

type heldLine struct {
	text  string
	level int
	at    time.Time
}

// watch notes an operation, until end is called.
func (r *relay) watch(secrets *redact.Secrets) (end func()) { return r.note(secrets, true) }

// remember is watch for secrets that are all known by now, so that no line waits for end.
func (r *relay) remember(secrets *redact.Secrets) (end func()) { return r.note(secrets, false) }

func (r *relay) note(secrets *redact.Secrets, holdsLines bool) (end func()) {
	if r == nil {
		return func() {}
	}
	w := &watched{secrets: secrets, holdsLines: holdsLines, began: time.Now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.operations = append(r.operations, w)
	return func() {
		r.mu.Lock()
		w.ended = time.Now()
		r.arm()
		closed := r.closed
		r.mu.Unlock()
		if closed {
			r.flush()
		}
	}
}

// close passes on what is left of the log of a process that is gone.
func (r *relay) close() {
	if r == nil {
		return
	}
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.flush()
}

// add takes one line of the process's standard error.
func (r *relay) add(text string) {
	level := levels["debug"]
	if mark := levelMark.FindStringSubmatch(text); mark != nil {
		level = levels[strings.ToLower(mark[1])]
	}
	if text == "" || !r.log.V(level).Enabled() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if r.bytes+len(text) > maxHeldBytes {
		r.dropped++
		return
	}
	r.lines, r.bytes = append(r.lines, heldLine{text, level, time.Now()}), r.bytes+len(text)
	r.arm()
}

func (r *relay) arm() {
	if !r.armed && !r.closed {
		r.armed = true
		time.AfterFunc(relayDelay, r.flush)
	}
}

// flush passes on the lines that no running operation can have a secret in.
func (r *relay) flush() {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	lines, dropped, sources := r.take()
	if len(lines) > 0 {
		set := redact.Collect(sources...)
		for _, line := range lines {
			message, fields := parseLine(line.text, set)
			r.log.V(line.level).Info("provider logged", "message", message, "fields", fields)
		}
	}
	if dropped > 0 {
		r.log.Info("dropped lines of the provider's log, which had waited for too long an operation", "lines", dropped)
	}
}

// take returns the lines that can be passed on, and whatever knows their secrets.
func (r *relay) take() (lines []heldLine, dropped int, sources []redact.Source) {
	r.mu.Lock()
	defer r.mu.Unlock()
	horizon := time.Now().Add(time.Nanosecond)
	sources = []redact.Source{r.config}
	for _, w := range r.operations {
		if w.holdsLines && w.ended.IsZero() && w.began.Before(horizon) {
			horizon = w.began
		}
		if w.secrets != nil {
			sources = append(sources, w.secrets)
		}
	}
	n := 0
	for ; n < len(r.lines) && r.lines[n].at.Before(horizon); n++ {
		r.bytes -= len(r.lines[n].text)
	}
	lines, r.lines = r.lines[:n], slices.Clone(r.lines[n:])
	r.operations = slices.DeleteFunc(r.operations, func(w *watched) bool {
		// While lines are held, so are the secrets of all who may have written them.
		return !w.ended.IsZero() && w.ended.Add(relayMemory).Before(horizon)
	})
	dropped, r.dropped, r.armed = r.dropped, 0, false
	if slices.ContainsFunc(r.operations, func(w *watched) bool { return !w.ended.IsZero() }) && len(r.lines) == 0 {
		r.arm() // to let go of them
	}
	return lines, dropped, sources
}

// parseLine redacts a line, which is plain text or the JSON that the SDKs write.
func parseLine(text string, set *redact.Set) (message string, fields map[string]string) {
	var entry map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &entry) != nil {
		return set.Redact(text), nil
	}
	fields = map[string]string{}
	for name, raw := range entry {
		value := string(raw)
		_ = json.Unmarshal(raw, &value) // what is no string stays as its JSON
		fields[set.Redact(name)] = set.Redact(value)
	}
	message = fields["@message"]
	delete(fields, "@message")
	return message, fields
}
