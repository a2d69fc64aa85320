package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/internal/testbed"
)

const (
	testRegion = "eu-west-1"
	// keyLife is how long STS says that a key lasts. It is honoured for keySlack longer, since
	// the provider signs with one up to its last moment.
	keyLife, keySlack = 10 * time.Second, 5 * time.Second
)

var (
	signedWith = regexp.MustCompile(`Credential=(\w+)/`)
	issuedKey  = regexp.MustCompile(`<AccessKeyId>(\w+)<`)
	expiration = regexp.MustCompile(`<Expiration>[^<]+`)
	// isCreate matches the first request of the create of a VPC, a role, a secret or a bucket.
	isCreate = regexp.MustCompile(`^(CreateVpc|CreateRole|CreateSecret|PUT /[^?]+)$`)
	isRead   = regexp.MustCompile(`^(Get|List|Describe|AssumeRole|GET |HEAD )`)
)

// cloud is moto behind a proxy, which has keys expire, as moto does not, and can withhold the
// replies to creates.
type cloud struct {
	moto, port string

	mu      sync.Mutex // moto is not safe for concurrent requests
	expires map[string]time.Time
	// writes are the requests that were no reads, and refused those with no valid key.
	writes, refused []string
	withholds       bool
}

func startCloud(t *testing.T) *cloud {
	port := testbed.FreePort(t)
	moto, err := testbed.StartMoto(testbed.Moto(t), t.TempDir(), port)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = moto.Process.Kill(), moto.Wait() })
	c := &cloud{moto: fmt.Sprint("http://127.0.0.1:", port), expires: map[string]time.Time{}}
	proxy := httptest.NewServer(c)
	t.Cleanup(proxy.Close)
	c.port = proxy.URL[strings.LastIndex(proxy.URL, ":")+1:]
	return c
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // moto refuses one that is cut short
	reply, withheld := c.answer(r, body)
	if withheld {
		<-r.Context().Done()
		return
	}
	maps.Copy(w.Header(), reply.header)
	w.Header().Del("Content-Length")
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.body)
}

func (c *cloud) answer(r *http.Request, body []byte) (_ reply, withheld bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	action := actionOf(r, body)
	isLogin := action == "AssumeRoleWithWebIdentity"
	if isLogin {
		r.Header.Set("Authorization", signature("sts")) // moto tells the service by that
	} else if key := signedWith.FindStringSubmatch(r.Header.Get("Authorization")); key == nil || time.Since(c.expires[key[1]]) > keySlack {
		c.refused = append(c.refused, action)
		return reply{status: http.StatusForbidden, body: []byte("<ErrorResponse><Error><Code>ExpiredToken</Code></Error></ErrorResponse>")}, false
	}
	answer := c.send(r.Method, r.URL.RequestURI(), r.Header, body)
	if key := issuedKey.FindSubmatch(answer.body); isLogin && key != nil {
		end := time.Now().Add(keyLife)
		c.expires[string(key[1])] = end
		answer.body = expiration.ReplaceAll(answer.body, []byte("<Expiration>"+end.UTC().Format(time.RFC3339)))
	}
	if !isRead.MatchString(action) {
		c.writes = append(c.writes, action)
	}
	return answer, c.withholds && isCreate.MatchString(action)
}

// actionOf names a request, in any of AWS's three styles.
func actionOf(r *http.Request, body []byte) string {
	if _, action, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		return action
	}
	if form, _ := url.ParseQuery(string(body)); form.Has("Action") {
		return form.Get("Action")
	}
	return r.Method + " " + r.URL.RequestURI()
}

func signature(service string) string {
	return "AWS4-HMAC-SHA256 Credential=JUDGE/20260101/" + testRegion + "/" + service + "/aws4_request, SignedHeaders=host, Signature=0"
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// send makes a request of moto.
func (c *cloud) send(method, uri string, header http.Header, body []byte) reply {
	request := httptest.NewRequest(method, c.moto+uri, bytes.NewReader(body))
	request.Header, request.RequestURI, request.Close = header, "", true
	if len(body) == 0 {
		request.Body = nil
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return reply{status: http.StatusBadGateway, body: []byte(err.Error())}
	}
	return reply{response.StatusCode, response.Header, body}
}

func (c *cloud) withholdCreates(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.withholds = on
}

// traffic returns the writes and the refusals so far, and how many keys have been issued.
func (c *cloud) traffic() (writes, refused []string, keys int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.writes), slices.Clone(c.refused), len(c.expires)
}

// objects asks moto itself for the IDs of all VPCs, buckets, secrets and roles, in that order.
func (c *cloud) objects(t *testing.T) (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	const form = "application/x-www-form-urlencoded"
	for _, q := range []struct{ service, method, contentType, target, body, id string }{
		{"ec2", http.MethodPost, form, "", "Action=DescribeVpcs&Filter.1.Name=is-default&Filter.1.Value.1=false", `<vpcId>(.+?)<`},
		{"s3", http.MethodGet, "", "", "", `<Name>(.+?)<`},
		{"secretsmanager", http.MethodPost, "application/x-amz-json-1.1", "secretsmanager.ListSecrets", `{"IncludePlannedDeletion": true}`, `"ARN": ?"(.+?)"`},
		{"iam", http.MethodPost, form, "", "Action=ListRoles", `<Arn>(.+?)<`},
	} {
		header := http.Header{"Authorization": {signature(q.service)}, "Content-Type": {q.contentType}}
		if q.target != "" {
			header.Set("X-Amz-Target", q.target)
		}
		answer := c.send(q.method, "/", header, []byte(q.body))
		require.Equal(t, http.StatusOK, answer.status, "%s", answer.body)
		for _, match := range regexp.MustCompile(q.id).FindAllSubmatch(answer.body, -1) {
			ids = append(ids, string(match[1]))
		}
	}
	return ids
}
