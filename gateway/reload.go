package gateway

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/seamgate/seamgate/gateway/internal/host"
	"github.com/seamgate/seamgate/gateway/internal/mesh"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/bounded"
	"github.com/seamgate/seamgate/internal/keyring"
	"github.com/seamgate/seamgate/negotiate"
)

// ReloadRequest is a `seamgate reload` that waits. Call it once, with the outcome.
type ReloadRequest func(admin.Reload, error)

// ReloadRequests is for whoever started the gateway, and so knows where its
// settings come from. That answers each request by way of ReconfigureAll.
func (g *Gateway) ReloadRequests() <-chan ReloadRequest { return g.reloads }

// Reload passes a request to ReloadRequests, and waits for the outcome.
func (g *Gateway) Reload(ctx context.Context) (admin.Reload, error) {
	var report admin.Reload
	done := make(chan error, 1)
	select {
	case g.reloads <- func(r admin.Reload, err error) { report = r; done <- err }:
	case <-g.life.Done():
		return admin.Reload{}, peers.ErrStopping
	case <-ctx.Done():
		return admin.Reload{}, ctx.Err()
	}
	select {
	case err := <-done:
		return report, err
	case <-ctx.Done():
		return admin.Reload{}, ctx.Err()
	}
}

// Reconfigure applies Join, PeerReleases, Allow and the keys in KeyFile, and
// ignores the rest of cfg. A gateway neither gains its first key this way nor
// loses its last. Of the report, it fills in what concerns keys. On an error
// nothing has changed.
func (g *Gateway) Reconfigure(cfg Config) (report admin.Reload, err error) {
	next, err := readSettings(g.stopping, cfg, g.carriers.Keys.Load())
	if err != nil {
		return report, err
	}
	return g.reconfigure(next, func() {})
}

// ReconfigureAll is Reconfigure, and also applies Forward, Expose, Health,
// HealthInterval, CutUnhealthy and ProxyProtocol. Open connections keep the route
// that they have. A change to those fails during a takeover, and a takeover that comes meanwhile waits.
func (g *Gateway) ReconfigureAll(cfg Config) (report admin.Reload, err error) {
	next, err := readSettings(g.stopping, cfg, g.carriers.Keys.Load())
	if err != nil {
		return report, err
	}
	release, err := g.succession.Hold()
	if err != nil && reflect.DeepEqual(cfg.routes(), *g.routes.Load()) {
		return g.reconfigure(next, func() {})
	} else if err != nil {
		return report, err
	}
	defer release()
	names, err := g.registry.ReserveExposed(exposedNames(cfg.Expose))
	if err != nil {
		return report, err
	}
	defer names.Release()
	change, err := g.forwarder.Plan(cfg.routes())
	if err != nil {
		return report, err
	}
	// A name goes before its --allow rule and comes after it, so it is never open to all.
	if report, err = g.reconfigure(next, names.Withdraw); err != nil {
		change.Abort()
		return report, err
	}
	change.Commit()
	names.Grant()
	g.ruleWarnings.Store(new(cfg.Warnings()))
	g.routes.Store(new(cfg.routes()))
	report.Warnings = append(report.Warnings, g.warnings()...)
	return report, nil
}

// reloaded is a valid configuration, with all that a reload needs of files. Those may
// hang, so they are read before a takeover or a stop is held up.
type reloaded struct {
	Config
	keys        *keyring.Ring
	keyWarnings []string
}

func readSettings(ctx context.Context, cfg Config, held *keyring.Ring) (next reloaded, err error) {
	if err := cfg.Validate(); err != nil {
		return next, err
	}
	next = reloaded{cfg, held, keyFileWarnings(cfg.KeyFile)}
	if held != nil && cfg.KeyFile != "" {
		next.keys, err = host.LoadKeys(ctx, cfg.KeyFile)
	}
	return next, err
}

// reconfigure calls decided once nothing can fail, before the access rules change.
func (g *Gateway) reconfigure(cfg reloaded, decided func()) (report admin.Reload, err error) {
	policy, err := negotiate.ParsePolicy(cfg.PeerReleases)
	if err != nil {
		return report, err
	}
	old := g.carriers.Keys.Load()
	keys, access := cfg.keys, newAccess(cfg.Allow)
	warnings, err := g.mesh.Reconfigure(mesh.Settings{Seeds: cfg.Join, Policy: policy, Keys: keys, Commit: func() func(string) bool {
		decided()
		before := g.router.SetAccess(access)
		return func(node string) bool { return access.Narrows(before, node) }
	}})
	if err != nil {
		return report, err
	}
	g.applied.Store(&Config{KeyFile: cfg.KeyFile, Join: slices.Clone(cfg.Join)})
	g.host.keyFile.Forget()
	report.Keys, report.Warnings = keys.Fingerprints(), append(warnings, cfg.keyWarnings...)
	report.KeysChanged = !slices.Equal(report.Keys, old.Fingerprints())
	return report, nil
}

func keyFileWarnings(path string) []string {
	info, err := bounded.Call(context.Background(), host.FileTime, path, func() (os.FileInfo, error) { return os.Stat(path) }, nil)
	if err == nil && info.Mode()&0o006 != 0 {
		return []string{fmt.Sprintf("the key file %s has mode %04o, which is open to every user: chmod o-rw it", path, info.Mode().Perm())}
	}
	return nil
}
