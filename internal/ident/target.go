package ident

import (
	"fmt"
	"slices"
	"strings"
)

// MaxTargetNodes bounds the nodes that a target names.
const MaxTargetNodes = 32

const anyNode = "*"

// Target is a service on a node. An empty Node is the local one. Node can also be
// several names with commas between them, or "*" for any node.
type Target struct {
	Service string
	Node    string
}

// ParseTarget reads SERVICE, SERVICE@NODE, SERVICE@NODE,NODE and SERVICE@*. It
// allows spaces around the nodes of a list.
func ParseTarget(text string) (Target, error) {
	service, node, remote := strings.Cut(text, "@")
	err := CheckName("service", service)
	if err == nil && remote && node != anyNode {
		node, err = parseNodes(node)
	}
	if err != nil {
		return Target{}, fmt.Errorf("target %q is not SERVICE or SERVICE@NODE, where NODE may be a list or *: %w", text, err)
	}
	return Target{Service: service, Node: node}, nil
}

func parseNodes(text string) (string, error) {
	nodes := strings.Split(text, ",")
	if len(nodes) > MaxTargetNodes {
		return "", fmt.Errorf("it names %d nodes: use at most %d, or *", len(nodes), MaxTargetNodes)
	}
	for i := range nodes {
		if len(nodes) > 1 {
			nodes[i] = strings.TrimSpace(nodes[i])
		}
		if err := CheckName("node", nodes[i]); err != nil {
			return "", err
		}
		if slices.Contains(nodes[:i], nodes[i]) {
			return "", fmt.Errorf("it names node %s twice", nodes[i])
		}
	}
	return strings.Join(nodes, ","), nil
}

// String is the inverse of ParseTarget.
func (t Target) String() string {
	if t.Node == "" {
		return t.Service
	}
	return t.Service + "@" + t.Node
}

// AnyNode reports whether the target is SERVICE@*.
func (t Target) AnyNode() bool { return t.Node == anyNode }

// Several reports whether the target leaves a choice of nodes.
func (t Target) Several() bool { return t.AnyNode() || strings.Contains(t.Node, ",") }

// Nodes returns the nodes that a list names, in its order.
func (t Target) Nodes() []string { return strings.Split(t.Node, ",") }
