package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/negotiate"
)

func TestValidateNamesTheFlagAndTheRemedy(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(keyFile, []byte("\n"+keyring.Generate()+"\r\n\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	redis := Address{"tcp", "127.0.0.1:6379"}
	anyPort := Forward{Address{"tcp", "127.0.0.1:0"}, ident.Target{Service: "redis"}}
	for name, c := range map[string]struct {
		change func(*Config)
		want   string // empty if the configuration is good
	}{
		"defaults":            {func(*Config) {}, ""},
		"any port":            {func(c *Config) { c.Listen, c.Forward = "127.0.0.1:0", []Forward{anyPort, anyPort} }, ""},
		"IPv6 loopback":       {func(c *Config) { c.Listen = "[::1]:7470" }, ""},
		"localhost":           {func(c *Config) { c.Listen = "localhost:7470" }, ""},
		"wildcard with key":   {func(c *Config) { c.Listen, c.KeyFile = ":7470", keyFile }, ""},
		"wildcard, insecure":  {func(c *Config) { c.Listen, c.Insecure = ":7470", true }, ""},
		"no heartbeat":        {func(c *Config) { c.Heartbeat = 0 }, ""},
		"wildcard, no key":    {func(c *Config) { c.Listen = ":7470" }, "give --key-file"},
		"host name, no key":   {func(c *Config) { c.Listen = "localhost.example:7470" }, "give --key-file"},
		"advertised, no key":  {func(c *Config) { c.Advertise = "192.0.2.1:7470" }, "--advertise: 192.0.2.1:7470 is not a loopback"},
		"advertised wildcard": {func(c *Config) { c.Advertise, c.Insecure = "[::]:7470", true }, "peers cannot dial"},
		"key and insecure":    {func(c *Config) { c.KeyFile, c.Insecure = keyFile, true }, "one of the two"},
		"missing key file":    {func(c *Config) { c.KeyFile = keyFile + ".gone" }, "key.gone"},
		"bad name":            {func(c *Config) { c.Name = "a b" }, "--name: "},
		"big port":            {func(c *Config) { c.Listen = "127.0.0.1:70000" }, "up to 65535"},
		"mistyped IP":         {func(c *Config) { c.Join = []string{"10.0.0.256:7470"} }, "neither an IP address nor"},
		"seed on port 0":      {func(c *Config) { c.Join = []string{"a:0"} }, "--join: "},
		"no wire":             {func(c *Config) { c.Wire = negotiate.Range{} }, "--wire: "},
		"future wire":         {func(c *Config) { c.LocalWire = negotiate.Range{Min: 90, Max: 99} }, "--local-wire: "},
		"no transport":        {func(c *Config) { c.Transports = nil }, "at least one"},
		"unknown transport":   {func(c *Config) { c.Transports = []fabric.Transport{"udp"} }, "unknown transport"},
		"bad constraint":      {func(c *Config) { c.PeerReleases = "^1.2" }, "--peer-releases: "},
		"retry count":         {func(c *Config) { c.RCRetryCount = 8 }, "--rc-retry-count: 8 is out of range: use 0 to 7"},
		"RC address":          {func(c *Config) { c.RCAddress = "192.0.2.1:1" }, "with no port"},
		"exposed twice":       {func(c *Config) { c.Expose = []Expose{{"redis", redis}, {"redis", redis}} }, "exposed twice"},
		"forward on listen":   {func(c *Config) { c.Forward = []Forward{{Address{"tcp", c.Listen}, anyPort.Target}} }, "listened on twice"},
		"long path":           {func(c *Config) { c.Expose = []Expose{{"a", Address{"unix", strings.Repeat("x", 108)}}} }, "use 1 to 107"},
		"negative heartbeat":  {func(c *Config) { c.Heartbeat = -time.Second }, "or 0 for none"},
		"no resume window":    {func(c *Config) { c.ResumeWindow = 0 }, "--resume-window: "},
		"memory with no unit": {func(c *Config) { c.MemoryBytes = 256 }, "256 bytes are too few"},
		"owner locked out":    {func(c *Config) { c.SocketMode = 0o060 }, "lets the owner in"},
	} {
		config := DefaultConfig()
		config.Name = "a"
		c.change(&config)
		err := config.Validate()
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
