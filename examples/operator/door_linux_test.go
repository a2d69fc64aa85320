package main

import (
	"bytes"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/testbed/cluster"
)

// door stands between the operator's process and the API server. It passes
// requests on as the operator's ServiceAccount, and can hold writes back.
type door struct {
	s      *site
	config *rest.Config

	mu     sync.Mutex
	reads  map[string]int
	writes []string
	// holds reports whether a write is never to arrive.
	holds func(req *http.Request, body []byte) bool
}

func (s *site) newDoor() *door {
	target, err := url.Parse(s.account.Host)
	require.NoError(s.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(s.account)
	require.NoError(s.t, err)

	d := &door{s: s, reads: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		if d.see(req, body) {
			<-req.Context().Done()
			return
		}
		proxy.ServeHTTP(w, req)
	}))
	s.t.Cleanup(server.Close)
	d.config = &rest.Config{Host: server.URL}
	return d
}

func (d *door) see(req *http.Request, body []byte) (held bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if req.Method == http.MethodGet {
		d.reads[req.URL.Path]++
		return false
	}
	d.writes = append(d.writes, req.Method+" "+req.URL.Path)
	return d.holds != nil && d.holds(req, body)
}

func (d *door) locked(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

func (d *door) takeWrites() (writes []string) {
	d.locked(func() { writes, d.writes = d.writes, nil })
	return writes
}

// awaitPolls waits until each Tenant has had a whole pass, and returns how many
// each has begun meanwhile.
func (d *door) awaitPolls(namespace string, names ...string) map[string]int {
	var before map[string]int
	d.locked(func() { before = maps.Clone(d.reads) })
	polls := map[string]int{}
	cluster.Eventually(d.s.t, func(ct *assert.CollectT) {
		for _, name := range names {
			at := path.Join("/apis/example.settle.dev/v1alpha1/namespaces", namespace, "tenants", name)
			d.locked(func() { polls[name] = d.reads[at] - before[at] })
			assert.GreaterOrEqual(ct, polls[name], 2, name)
		}
	})
	return polls
}
