package release

import (
	"runtime/debug"
	"testing"

	goversion "github.com/hashicorp/go-version"
)

func TestReleaseIsAlwaysASemanticVersion(t *testing.T) {
	for _, c := range []struct{ stamped, module, want string }{
		{"1.2.3", "v0.9.0", "1.2.3"},
		{"v1.2.3-4-gabcdef0", "", "1.2.3-4-gabcdef0"},
		{"1234abc", "v0.9.0+dirty", "0.9.0+dirty"},
		{"", "(devel)", development},
		{"", "v0.0.0-20260101000000-abcdef012345", development},
		{"", "", development},
	} {
		got := choose(c.stamped, c.module)
		if _, err := goversion.NewSemver(got); got != c.want || err != nil {
			t.Errorf("choose(%q, %q) = %q (%v), want %q", c.stamped, c.module, got, err, c.want)
		}
	}
}

func TestServiceReportsTheLibrarysReleaseAndNotItsOwn(t *testing.T) {
	info := &debug.BuildInfo{
		Main: debug.Module{Path: "example.com/blocks", Version: "v7.0.0"},
		Deps: []*debug.Module{{Path: modulePath, Version: "v0.3.1"}},
	}
	if got := moduleVersion(info); got != "v0.3.1" {
		t.Errorf("got %q, want v0.3.1", got)
	}
}
