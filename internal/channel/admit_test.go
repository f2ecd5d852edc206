package channel

import (
	"errors"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/internal/ident"
)

func TestAChannelCannotBeResumedUnderAnotherServicesName(t *testing.T) {
	terms := Terms{Target: ident.Target{Service: "vault"}, Channel: ident.New(), Kind: Stream}
	c, err := New(terms, false, &Quota{LimitBytes: 1 << 20}, nil)
	if err != nil {
		t.Fatal(err)
	}
	terms.Token, terms.Generation = ident.New(), 1
	c.Accept(ident.New(), terms.Token, 0)
	if err := c.Admit(compat.Resume, &terms); err != nil {
		t.Fatalf("under its own name: %v", err)
	}
	terms.Target.Service = "open"
	if err := c.Admit(compat.Resume, &terms); !errors.Is(err, ErrWrongToken) {
		t.Errorf("under another name: %v", err)
	}
}
