// Package release tells which release of Seamgate this program was built from,
// be it the gateway or a service that imports the client library. It imports
// no other package of this module.
package release

import (
	_ "embed"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
)

const modulePath = "github.com/seamgate/seamgate"

// number is the one place where the release is written. The Makefile reads it too.
//
//go:embed VERSION
var number string

// development is the release of a build that no tag describes.
var development = strings.TrimSpace(number) + "-dev"

// stamped is set with -ldflags "-X github.com/seamgate/seamgate/internal/release.stamped=1.2.3".
var stamped string

var semver = regexp.MustCompile(`^\d{1,9}\.\d{1,9}\.\d{1,9}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

var version = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return choose(stamped, moduleVersion(info))
})

// Version returns the release as a semantic version with no leading "v".
func Version() string { return version() }

// choose returns the first candidate that names a release. Go numbers an
// untagged commit 0.0.0, which every release policy would fence off.
func choose(candidates ...string) string {
	for _, candidate := range candidates {
		candidate = strings.TrimPrefix(candidate, "v")
		if semver.MatchString(candidate) && !strings.HasPrefix(candidate, "0.0.0") {
			return candidate
		}
	}
	return development
}

// moduleVersion looks among the dependencies too: in a service, the main
// module is the service's own.
func moduleVersion(info *debug.BuildInfo) string {
	if info == nil {
		return ""
	}
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if module.Path != modulePath {
			continue
		}
		if module.Replace != nil {
			return module.Replace.Version
		}
		return module.Version
	}
	return ""
}
