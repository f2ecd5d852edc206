package settings

import (
	"errors"
	"fmt"
	"strings"

	"github.com/seamgate/seamgate/gateway"
	"github.com/seamgate/seamgate/internal/keyring"
)

// allowList reads SERVICE=NODE,NODE. Lists are split at commas before they come
// here, so an item with no equals sign is a further node of the one before.
type allowList struct{ list[gateway.Allow] }

func allowances(field *[]gateway.Allow) allowList { return allowList{pairs(field, nil)} }

func (v allowList) add(text string) error {
	for piece := range strings.SplitSeq(text, ",") {
		service, node, named := strings.Cut(piece, "=")
		switch {
		case named:
			*v.field = append(*v.field, gateway.Allow{Service: strings.TrimSpace(service)})
		case len(*v.field) == 0:
			return fmt.Errorf("%q is not SERVICE=NODE,..., such as blocks=a,b", text)
		default:
			node = piece
		}
		last := &(*v.field)[len(*v.field)-1]
		last.Nodes = append(last.Nodes, strings.Fields(node)...)
	}
	return nil
}

// parseKeyFile keeps a key that was given in place of a path out of every message.
func parseKeyFile(text string) (string, error) {
	if _, err := keyring.Parse([]byte(text)); err == nil {
		return "", errors.New("this is itself a key: put it in a file, and give that file's path")
	}
	return parsePath(text)
}
