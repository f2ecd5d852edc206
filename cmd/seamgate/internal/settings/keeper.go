package settings

import (
	"errors"
	"slices"

	"github.com/spf13/pflag"
)

// KeeperLoader reads the keeper's few settings from the sources of its gateway.
// It passes over all else in them: they may be written for a later release, and a
// mistake that stops the gateway is no reason to be without a keeper.
type KeeperLoader struct{ loader *Loader }

// NewKeeperLoader defines --config and the keeper's settings in flags.
func NewKeeperLoader(flags *pflag.FlagSet) KeeperLoader {
	s := defaults()
	l := newLoader(flags, s.keeperTable())
	flags.Lookup("config").Usage = "the gateway's YAML `FILE`"
	return KeeperLoader{l}
}

// Load returns settings of which only Dir, LogLevel and LogFormat have been read.
func (k KeeperLoader) Load(environ []string) (Settings, error) {
	s := defaults()
	errs := slices.DeleteFunc(k.loader.read(s.keeperTable(), environ), func(err error) bool {
		return errors.Is(err, errUnknownKey)
	})
	return s, errors.Join(errs...)
}

func (s *Settings) keeperTable() []setting {
	return slices.DeleteFunc(s.table(), func(row setting) bool {
		return !slices.Contains([]string{"dir", "log-level", "log-format"}, row.name)
	})
}
