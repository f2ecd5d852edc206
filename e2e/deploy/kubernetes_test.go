package deploy

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/seamgate/seamgate/e2e/harness"
)

type probe struct {
	HTTPGet struct {
		Path string
		Port int
	} `yaml:"httpGet"`
}

type container struct {
	Args      []string
	Env       []struct{ Name, Value string }
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

func sidecars(t *testing.T) []container {
	for documents := yaml.NewDecoder(strings.NewReader(readFile(t, source(t, "deploy/kubernetes/statefulset.yaml")))); ; {
		var object struct {
			Spec struct {
				Template struct {
					Spec struct {
						Sidecars []container `yaml:"initContainers"`
					}
				}
			}
		}
		noError(t, documents.Decode(&object))
		if found := object.Spec.Template.Spec.Sidecars; len(found) > 0 {
			return found
		}
	}
}

// The pod is the first: no other seed answers.
func TestTheSidecarsArgumentsStartAGatewayThatPassesItsProbes(t *testing.T) {
	t.Parallel()
	host, dir, c := harness.NewNetwork(t).AddHost(), harness.Dir(t), sidecars(t)[0]
	noError(t, os.WriteFile(dir+"/cluster.key", []byte(harness.Output(t, harness.Today(t).Command(t, "keygen"))), 0o440))
	pod := strings.NewReplacer("$(POD_NAME)", "store-0", "$(POD_IP)", host.IP, "/etc/seamgate", dir,
		"store-0.store", host.IP, "store-1.store", host.IP+":1", "store-2.store", host.IP+":2")
	cmd := host.Command(harness.Today(t).Seamgate(t), strings.Fields(pod.Replace(strings.Join(c.Args, " ")))...)
	cmd.Env = []string{"SEAMGATE_DIR=" + dir + "/run"}
	harness.Start(t, "sidecar", cmd)

	kubelet := http.Client{Timeout: harness.Patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
			err = host.Do(func() (err error) { conn, err = net.Dial(network, address); return err })
			return conn, err
		},
	}}
	for _, p := range []probe{c.Startup, c.Readiness, c.Liveness} {
		url := fmt.Sprintf("http://%s:%d%s", host.IP, p.HTTPGet.Port, p.HTTPGet.Path)
		harness.Eventually(t, url, func() error {
			response, err := kubelet.Get(url)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			return harness.Mentions(response.Status, "200")
		})
	}
}
