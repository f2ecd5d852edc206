package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const releasesFile = "e2e/releases.txt"

// Release is a row of e2e/releases.txt.
type Release struct {
	Name   string
	Commit string
}

// Releases returns the earlier releases, oldest first. The newest is left out for as
// long as today's product is that very code.
func Releases(t testing.TB) []Release {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), releasesFile))
	must(t, err)
	releases, err := parseReleases(string(text))
	must(t, err)
	last := len(releases) - 1
	if _, err := tool(Root(t), "git", "diff", "--quiet", releases[last].Commit, "--", "*.go", "*.s", "go.mod", ":!*_test.go", ":!e2e"); err == nil {
		return releases[:last]
	}
	return releases
}

// Released returns the release with that name.
func Released(t testing.TB, name string) Release {
	t.Helper()
	releases := Releases(t)
	i := slices.IndexFunc(releases, func(r Release) bool { return r.Name == name })
	if i < 0 {
		t.Fatalf("%s lists no earlier release %s", releasesFile, name)
	}
	return releases[i]
}

func parseReleases(text string) ([]Release, error) {
	var releases []Release
	for i, line := range strings.Split(text, "\n") {
		row, _, _ := strings.Cut(line, "#")
		switch fields := strings.Fields(row); len(fields) {
		case 0:
		case 2:
			releases = append(releases, Release{Name: fields[0], Commit: fields[1]})
		default:
			return nil, fmt.Errorf("%s:%d: %q is not NAME COMMIT", releasesFile, i+1, line)
		}
	}
	if len(releases) == 0 {
		return nil, fmt.Errorf("%s lists no release: add a line NAME COMMIT", releasesFile)
	}
	return releases, nil
}

// Build returns the release's source from git history. It never has the race
// detector, since a race in a past release cannot be mended.
func (r Release) Build(t testing.TB) Build {
	t.Helper()
	Require(t, "git", "tar")
	commit, err := tool(Root(t), "git", "rev-parse", "--verify", "--end-of-options", r.Commit+"^{commit}")
	if err != nil {
		Lacking(t, fmt.Sprintf("release %s needs commit %s: use a full clone, or run `git fetch --unshallow` (%v)", r.Name, r.Commit, err))
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		j, err := programJanitor()
		must(t, err)
		cache = j.dir
	}
	source := filepath.Join(cache, "seamgate-e2e", commit)
	if _, err := os.Stat(source); err != nil {
		must(t, unpack(Root(t), commit, source))
	}
	return Build{source: source}.Stamped(r.Name)
}

// unpack makes source appear whole or not at all: other tests may be at it too.
func unpack(root, commit, source string) error {
	if err := os.MkdirAll(filepath.Dir(source), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(source), "unpacking")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	archive, tree := filepath.Join(scratch, "source.tar"), filepath.Join(scratch, "tree")
	if _, err := tool(root, "git", "archive", "--prefix=tree/", "--output="+archive, commit); err != nil {
		return err
	}
	if _, err := tool(scratch, "tar", "-xf", archive); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(tree, loadPackage)); err != nil {
		load := filepath.Dir(loadPackage)
		if err := os.RemoveAll(filepath.Join(tree, load)); err != nil {
			return err
		}
		if err := os.CopyFS(filepath.Join(tree, load), os.DirFS(filepath.Join(root, load))); err != nil {
			return err
		}
	}
	if err := os.Rename(tree, source); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
