package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/settle/settle"
)

// line is what one pass did to one resource.
type line struct {
	Pass    int           `json:"pass"`
	Address string        `json:"address"`
	Action  settle.Action `json:"action"`
	ID      string        `json:"id"`
	Error   string        `json:"error"`

	note string
	took time.Duration
}

func newLine(pass int, address string, start time.Time, outcome settle.Outcome, err error) line {
	l := line{Pass: pass, Address: address, Action: outcome.Action, ID: outcome.Attributes.ID(), took: time.Since(start)}
	if err != nil {
		l.Error = err.Error()
	}
	if plan := outcome.Plan; plan.Action == settle.ActionReplace {
		l.note = strings.Join(plan.ReplacePaths, ", ")
	} else if plan.Action == settle.ActionUpdate {
		for _, change := range plan.Changes {
			l.note = strings.TrimPrefix(l.note+", "+change.Path, ", ")
		}
	}
	return l
}

type report struct {
	w             io.Writer
	json          bool
	width         int // of the longest address
	lines, failed int
}

func (r *report) print(l line) error {
	if r.lines++; l.Error != "" {
		r.failed++
		l.note = "ERROR " + l.Error
	}
	if r.json {
		return json.NewEncoder(r.w).Encode(l)
	}
	row := func(pass, address, action, took, id, note string) string {
		return strings.TrimRight(fmt.Sprintf("%-4s  %-*s  %-7s  %9s  %-16s  %s", pass, max(r.width, 8), address, action, took, id, note), " ") + "\n"
	}
	text := row(fmt.Sprint(l.Pass), l.Address, string(l.Action), fmt.Sprintf("%.1f ms", l.took.Seconds()*1000), l.ID, l.note)
	if r.lines == 1 {
		text = row("PASS", "RESOURCE", "ACTION", "TIME", "ID", "NOTE") + text
	}
	_, err := io.WriteString(r.w, text)
	return err
}

func (r *report) err() error {
	if r.failed > 0 {
		return fmt.Errorf("%d of %d steps failed", r.failed, r.lines)
	}
	return nil
}
