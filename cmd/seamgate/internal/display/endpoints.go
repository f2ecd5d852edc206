package display

import (
	"fmt"
	"strconv"
	"strings"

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
	t := NewTable("FORWARD", "TARGET", "CONNECTIONS", "FAILURES", "LAST ERROR")
	for _, f := range s.Forwards {
		t.Add(f.Address, f.Target, strconv.Itoa(f.Connections), fmt.Sprint(f.Failures), f.LastError)
	}
	return t
}

func exposes(s admin.Status) *Table {
	t := NewTable("EXPOSED", "BACKEND", "CONNECTIONS", "FAILURES", "LAST ERROR")
	for _, x := range s.Exposes {
		t.Add(x.Service, x.Backend, strconv.Itoa(x.Connections), fmt.Sprint(x.Failures), x.LastError)
	}
	return t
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
