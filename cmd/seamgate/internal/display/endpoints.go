package display

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/seamgate/seamgate/internal/admin"
)

func clients(s admin.Status) *Table {
	t := NewTable("CLIENT", "PID", "RELEASE", "WIRE", "CHANNELS", "QUEUED", "DIRECT LINK TO", "SERVICES")
	for _, c := range s.Clients {
		channels := strconv.Itoa(c.Channels)
		if c.Silent {
			channels = "no answer"
		}
		var direct []string
		for _, d := range c.Direct {
			direct = append(direct, short(d.Instance))
		}
		t.Add(short(c.Instance), strconv.Itoa(c.PID), c.Release, strconv.Itoa(c.Wire), channels, size(c.QueuedBytes),
			strings.Join(direct, ", "), strings.Join(c.Services, ", "))
	}
	return t
}

func forwards(s admin.Status) *Table {
	t := NewTable("FORWARD", "TARGET", "CONNECTIONS", "FAILURES", "LAST FAILURE", "LAST ERROR")
	for _, f := range s.Forwards {
		t.Add(routeName(f.Address, f.Removed), f.Target, strconv.Itoa(f.Connections), fmt.Sprint(f.Failures), When(f.LastFailure), f.LastError)
	}
	return t
}

func exposes(s admin.Status) *Table {
	t := NewTable("EXPOSED", "BACKEND", "CONNECTIONS", "FAILURES", "HEALTH", "LAST FAILURE", "LAST ERROR")
	for _, x := range s.Exposes {
		health := x.Health
		if x.HealthReason != "" {
			health += ": " + x.HealthReason
		}
		t.Add(routeName(x.Service, x.Removed), x.Backend, strconv.Itoa(x.Connections), fmt.Sprint(x.Failures), health, When(x.LastFailure), x.LastError)
	}
	return t
}

func routeName(name string, removed bool) string {
	if removed {
		return name + " (removed)"
	}
	return name
}

func allow(s admin.Status) *Table {
	t := NewTable("SERVICE", "ALLOWED NODES")
	for _, rule := range s.Allow {
		t.Add(rule.Service, cmp.Or(strings.Join(rule.Nodes, ", "), "only this one"))
	}
	return t
}

// When gives a past time as the log does, and its age. It is empty for the zero time.
func When(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s (%v ago)", t.Local().Format(time.RFC3339), max(time.Since(t), 0).Round(time.Second))
}

func channels(s admin.Status) *Table {
	t := NewTable("CHANNEL", "ENDPOINT", "KIND", "ROUTE", "KEPT", "UNREAD", "WAITS ON")
	for _, c := range s.Channels {
		endpoint, route := c.Endpoint, "to "+c.Target
		if endpoint != admin.Forwarder {
			endpoint = short(endpoint)
		}
		if !c.Opener {
			route = "from " + c.Origin + " " + route
		}
		if c.Direct {
			route += ", direct"
		}
		t.Add(c.ID, endpoint, c.Kind, route, size(c.KeptBytes), size(c.UnreadBytes), c.WaitsOn)
	}
	return t
}
