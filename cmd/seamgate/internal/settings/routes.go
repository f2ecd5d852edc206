package settings

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/ident"
)

// forwardList reads ADDR=TARGET. As for --allow, an item with no equals sign is a
// further node of the target before it.
type forwardList struct{ list[gateway.Forward] }

func forwards(field *[]gateway.Forward) forwardList { return forwardList{pairs(field, parseForward)} }

func (v forwardList) add(text string) error {
	// A colon or a slash shows an address, and an @ a whole target: the other half is missing.
	if strings.ContainsAny(text, "=:/@") || len(*v.field) == 0 {
		return v.list.add(text)
	}
	last := &(*v.field)[len(*v.field)-1]
	if last.Target.Node == "" {
		return fmt.Errorf("%q is not ADDR=TARGET, and the target before it names no node: write %s@NODE,NODE for several", text, last.Target)
	}
	target, err := parseTarget(last.Target.String() + "," + text)
	if err == nil {
		last.Target = target
	}
	return err
}

// parseForward cuts at the last equals sign: a path may hold one, a target not.
func parseForward(text string) (gateway.Forward, error) {
	cut := strings.LastIndex(text, "=")
	if cut < 0 || strings.Contains(text[cut:], ":") {
		return gateway.Forward{}, fmt.Errorf("%q is not ADDR=TARGET, such as 127.0.0.1:6380=redis@b, or redis@a,b for the first of two nodes", text)
	}
	address, err := parseAddress(text[:cut])
	if err != nil {
		return gateway.Forward{}, err
	}
	target, err := parseTarget(text[cut+1:])
	return gateway.Forward{Address: address, Target: target}, err
}

// parseTarget takes commas or spaces between the nodes, as --allow does.
func parseTarget(text string) (ident.Target, error) {
	service, rest, remote := strings.Cut(text, "@")
	if text = strings.TrimSpace(service); remote {
		nodes := strings.FieldsFunc(rest, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(nodes) > 1 && strings.Contains(rest, "*") {
			return ident.Target{}, fmt.Errorf("the target of service %q has both * and a list of nodes: give one of the two", text)
		}
		text += "@" + strings.Join(nodes, ",")
	}
	return ident.ParseTarget(text)
}

// parseHealth cuts at the first equals sign, since a URL may hold more. Its error does
// not repeat the text, in which there may be a password.
func parseHealth(text string) (gateway.Health, error) {
	service, check, ok := strings.Cut(text, "=")
	if !ok || strings.ContainsAny(service, ":/") {
		return gateway.Health{}, errors.New("expected SERVICE=CHECK, such as pg=tcp or pg=http://127.0.0.1:8008/primary; a comma in a URL is written %2C")
	}
	if check = strings.TrimSpace(check); strings.EqualFold(check, "tcp") {
		check = "tcp"
	}
	return gateway.Health{Service: strings.TrimSpace(service), Check: check}, nil
}

// parseInterval refuses zero, which turns some other settings off and would not this one.
func parseInterval(text string) (time.Duration, error) {
	d, err := ParseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("0 is no interval: use one such as 1s, or leave --health out for no checks")
	}
	return d, err
}
