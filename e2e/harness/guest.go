package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

// guestsDir holds programs of the tests, and their packages. They always come
// from the working tree, whichever release's library they are built on.
const guestsDir = "e2e/internal"

// guestFlags returns the flags of `go build` that lay today's guestsDir over an
// earlier release's source, and the build tag that names the release, such as
// release0.1.0. It leaves a file in scratch.
func (b Build) guestFlags(pkg, scratch string) (flags []string, tag string, err error) {
	root, err := findRoot()
	if err != nil || b.source == root || !strings.HasPrefix(pkg, "./"+guestsDir+"/") {
		return nil, "", err
	}
	files, err := filepath.Glob(filepath.Join(root, guestsDir, "*", "*.go"))
	if err != nil {
		return nil, "", err
	}
	replace := map[string]string{}
	for _, file := range files {
		replace[filepath.Join(b.source, strings.TrimPrefix(file, root))] = file
	}
	flags, err = b.overlayFlags(pkg, scratch, replace)
	return flags, "release" + b.Name, err
}

// overlayFlags returns the flags that have `go build` read each value of replace for its key.
func (b Build) overlayFlags(pkg, scratch string, replace map[string]string) ([]string, error) {
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return nil, err
	}
	overlay := filepath.Join(scratch, b.Name+"-"+filepath.Base(pkg)+".json")
	return []string{"-overlay=" + overlay}, os.WriteFile(overlay, text, 0o644)
}
