package testbed

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/proc"
)

// Series is history to backfill, with a sample at each step in [From, Until).
type Series struct {
	Name        string // with its labels, such as `load{app="web"}`
	From, Until time.Time
	Step        time.Duration
	Value       func(time.Time) float64
}

// Prometheus is a running Prometheus server on loopback. It scrapes nothing.
type Prometheus struct {
	URL string
	// Stop stops it before the test ends.
	Stop func()
}

// StartPrometheus starts a server that holds history, and stops it when the test
// ends. Series of one metric must be adjacent.
func StartPrometheus(t testing.TB, history ...Series) *Prometheus {
	t.Helper()
	promtool, server := Tool(t, "promtool"), Tool(t, "prometheus")
	dir := t.TempDir()
	data, samples, config := filepath.Join(dir, "data"), filepath.Join(dir, "history"), filepath.Join(dir, "config")
	require.NoError(t, os.WriteFile(config, []byte("{}"), 0o600))

	if len(history) > 0 {
		var text bytes.Buffer
		for _, s := range history {
			for at := s.From; at.Before(s.Until); at = at.Add(s.Step) {
				fmt.Fprintln(&text, s.Name, s.Value(at), at.Unix())
			}
		}
		require.NoError(t, os.WriteFile(samples, append(text.Bytes(), "# EOF\n"...), 0o600))
		// Blocks of the default two hours take fifty times as long to write.
		out, err := exec.Command(promtool, "tsdb", "create-blocks-from", "openmetrics", "-q", "--max-block-duration=1000h", samples, data).CombinedOutput()
		require.NoError(t, err, "promtool: %s", out)
	}

	address := fmt.Sprintf("127.0.0.1:%d", FreePort(t))
	cmd := exec.Command(server, "--config.file="+config, "--storage.tsdb.path="+data,
		"--storage.tsdb.retention.time=10y", "--web.listen-address="+address)
	cmd.Env = proc.Environ()
	require.NoError(t, proc.Start(cmd))
	p := &Prometheus{URL: "http://" + address, Stop: sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})}
	t.Cleanup(p.Stop)

	require.Eventually(t, func() bool {
		response, err := http.Get(p.URL + "/-/ready")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}, 3*time.Minute, 50*time.Millisecond, "Prometheus did not become ready")
	return p
}
