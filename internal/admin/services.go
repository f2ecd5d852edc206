package admin

import (
	"context"
	"net/http"
)

const servicesPath = "/v1/services"

// Why a node's services are not listed.
const (
	// TooOld is a release that does not tell its services.
	TooOld = "too-old"
	// Awaited is a boot that has not been heard yet. What is listed is its predecessor's.
	Awaited = "awaited"
	// NoRoom is a node whose services do not fit in this gateway's memory.
	NoRoom = "no-room"
)

// Catalogue is a Backend that knows the services of other nodes.
type Catalogue interface {
	Services() Services
}

// Services is what `seamgate services --json` prints.
type Services struct {
	Nodes []NodeServices `json:"nodes"`
}

// NodeServices is what one node offers.
type NodeServices struct {
	Node     string `json:"node"`
	Release  string `json:"release"`
	Draining bool   `json:"draining"`
	// Down says that the node has died or left.
	Down bool `json:"down"`
	// Unlisted is TooOld, Awaited or NoRoom, or empty if Services is the node's own word.
	Unlisted string           `json:"unlisted"`
	Services []OfferedService `json:"services"`
}

// OfferedService is a service on one node.
type OfferedService struct {
	Service string `json:"service"`
	// Instance is empty while the service is absent.
	Instance string `json:"instance"`
	// Health is "fit", "unfit" or "absent". State is the same, unless the node is "draining" or "down".
	Health string `json:"health"`
	State  string `json:"state"`
}

func handleServices(mux *http.ServeMux, backend Catalogue) {
	mux.Handle("GET "+servicesPath, operation(func(*http.Request) (Services, error) { return backend.Services(), nil }))
}

// Services asks the gateway what every node offers.
func (r Remote) Services(ctx context.Context) (Services, error) {
	return request[Services](ctx, r, http.MethodGet, servicesPath)
}
