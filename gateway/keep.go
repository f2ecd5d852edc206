package gateway

import (
	"context"
	"fmt"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/keeper"
)

// Keep runs the keeper of the run directory dir until ctx ends. With a keeper, forwarded
// and exposed connections outlive their gateway, and the next one there goes on with
// them. To outlive a crash, it must run in another process than the gateway.
func Keep(ctx context.Context, dir string, log *zap.Logger) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return fmt.Errorf("run directory: %w", err)
	}
	return keeper.Run(ctx, dir, log)
}
