package main

import (
	"context"
	"errors"
	"testing"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/client/clienttest"
)

func TestAReadTakesTheFirstGoodCopy(t *testing.T) {
	good := func(context.Context, []byte) ([]byte, error) { return []byte("good"), nil }
	failing := func(code int) client.Handler {
		return func(context.Context, []byte) ([]byte, error) { return nil, client.Errorf(code, "no") }
	}
	stuck := func(ctx context.Context, _ []byte) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	asked := make(chan struct{})
	late := func(ctx context.Context, msg []byte) ([]byte, error) {
		<-asked
		return good(ctx, msg)
	}
	askedAndStuck := func(ctx context.Context, msg []byte) ([]byte, error) {
		close(asked)
		return stuck(ctx, msg)
	}
	cluster := clienttest.NewCluster(t, "a", "b")
	for name, c := range map[string]struct {
		first, second client.Handler
		code          int
	}{
		"the first is damaged":          {failing(codeDamaged), good, 0},
		"the first is stuck":            {stuck, good, 0},
		"the first is late, but faster": {late, askedAndStuck, 0},
		"both are damaged":              {failing(codeDamaged), failing(codeDamaged), codeDamaged},
		"the request is bad":            {failing(codeBadRequest), stuck, codeBadRequest},
	} {
		first, second := cluster.Attach("a"), cluster.Attach("b")
		if err := errors.Join(first.Handle(service, c.first), second.Handle(service, c.second)); err != nil {
			t.Fatal(err)
		}
		data, err := volume{client: cluster.Attach("a"), nodes: []string{"a", "b"}}.read(t.Context(), 1)
		if c.code == 0 && (string(data) != "good" || err != nil) || c.code != 0 && !hasCode(err, c.code) {
			t.Errorf("%s: got %q and error %v", name, data, err)
		}
		if err := errors.Join(first.Close(), second.Close()); err != nil {
			t.Fatal(err)
		}
	}
}
