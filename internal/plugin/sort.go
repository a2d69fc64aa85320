package plugin

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// sortMaps returns a msgpack value with every map's keys in order, so that an
// unchanged reply can be told by its bytes. Framework providers send maps in
// Go's random order. What cannot be parsed is left for the decoder to report.
func sortMaps(value []byte) []byte {
	s := sorter{value: value, reader: bytes.NewReader(value), entries: make([]entry, 0, 32)}
	s.decoder = msgpack.GetDecoder()
	defer msgpack.PutDecoder(s.decoder)
	s.decoder.Reset(s.reader)
	if s.next(0) != nil || s.sorted == nil {
		return value
	}
	return s.sorted
}

type sorter struct {
	value   []byte
	reader  *bytes.Reader
	decoder *msgpack.Decoder
	// sorted is a copy of value, made at the first map that is out of order.
	sorted  []byte
	entries []entry // a stack: those of each map that has been entered
}

// entry is the offsets of one key and its value.
type entry struct{ start, keyStart, keyEnd, end int }

func (s *sorter) offset() int { return len(s.value) - s.reader.Len() }

func (s *sorter) next(depth int) error {
	const deepest = 1000
	code, err := s.decoder.PeekCode()
	switch {
	case err != nil:
		return err
	case depth > deepest:
		return errors.ErrUnsupported
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		return s.nextMap(depth)
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		n, err := s.decoder.DecodeArrayLen()
		for ; n > 0 && err == nil; n-- {
			err = s.next(depth + 1)
		}
		return err
	}
	return s.decoder.Skip()
}

func (s *sorter) nextMap(depth int) error {
	n, err := s.decoder.DecodeMapLen()
	if err != nil {
		return err
	}
	outer, start := len(s.entries), s.offset()
	for range n {
		e := entry{start: s.offset()}
		size, err := s.decoder.DecodeBytesLen()
		if err != nil || size < 0 || size > s.reader.Len() {
			return errors.ErrUnsupported
		}
		e.keyStart, e.keyEnd = s.offset(), s.offset()+size
		_, _ = s.reader.Seek(int64(size), io.SeekCurrent) // it is within bounds
		if err := s.next(depth + 1); err != nil {
			return err
		}
		e.end = s.offset()
		s.entries = append(s.entries, e)
	}
	s.arrange(start, s.entries[outer:])
	s.entries = s.entries[:outer]
	return nil
}

// arrange sorts the entries that begin at start. No other offset changes.
func (s *sorter) arrange(start int, entries []entry) {
	byKey := func(a, b entry) int { return bytes.Compare(s.value[a.keyStart:a.keyEnd], s.value[b.keyStart:b.keyEnd]) }
	if slices.IsSortedFunc(entries, byKey) {
		return
	}
	if s.sorted == nil {
		s.sorted = bytes.Clone(s.value)
	}
	slices.SortStableFunc(entries, byKey)
	arranged := make([]byte, 0, s.offset()-start)
	for _, e := range entries {
		arranged = append(arranged, s.sorted[e.start:e.end]...)
	}
	copy(s.sorted[start:], arranged)
}
