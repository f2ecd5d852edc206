package router

import "slices"

// Access holds the nodes that may reach each service that is limited. A service
// that it leaves out is open to all. It is not changed once a Router has it.
type Access map[string][]string

// Allow lets nodes reach a service, beside those that already may.
func (a Access) Allow(service string, nodes []string) {
	a[service] = append(a[service], nodes...)
}

// allows takes an empty node for an endpoint on this one, which the directory's
// permissions have let in.
func (a Access) allows(node, service string) bool {
	nodes, limited := a[service]
	return !limited || node == "" || slices.Contains(nodes, node)
}

// Narrows reports whether node has lost a service since old.
func (a Access) Narrows(old Access, node string) bool {
	for service := range a {
		if old.allows(node, service) && !a.allows(node, service) {
			return true
		}
	}
	return false
}
