package gateway

import (
	"context"
	"strings"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/gateway/internal/sockets"
)

func socketsConfig(cfg *Config) sockets.Config {
	return sockets.Config{Dir: cfg.Dir, Listen: cfg.Listen, HTTP: cfg.HTTP, SocketMode: cfg.SocketMode}
}

// checkAdvertise says, before any port is bound, why there would be no address to advertise.
func checkAdvertise(ctx context.Context, cfg *Config) error {
	listen := cfg.Listen
	if host, found := strings.CutSuffix(listen, ":0"); found {
		listen = host + ":" + DefaultPort // stands in for the port that is yet to be picked
	}
	_, _, err := cfg.Advertised(ctx, listen)
	return err
}

// warnOfOpenFiles only warns: a container's volumes often have such modes, and
// no other user.
func warnOfOpenFiles(cfg *Config, set *sockets.Set, log *zap.Logger) {
	if set.AnyoneCanReplace() {
		log.Warn("every user can replace the sockets in the run directory: chmod o-w it", zap.String("dir", cfg.Dir))
	}
	for _, warning := range keyFileWarnings(cfg.KeyFile) {
		log.Warn("the keys need attention", zap.String("problem", warning))
	}
}
