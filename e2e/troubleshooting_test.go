package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// Operators search the page for what they see, so rewording a message must not leave it behind.
func TestTroubleshootingQuotesOnlyMessagesThatTheProductHas(t *testing.T) {
	root := os.DirFS(harness.Root(t))
	var source strings.Builder
	noError(t, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		data, err := fs.ReadFile(root, path)
		source.Write(data)
		return err
	}))
	page, err := fs.ReadFile(root, "docs/troubleshooting.md")
	noError(t, err)

	firstCell, quote := regexp.MustCompile(`(?m)^\| ([^|]+) \|`), regexp.MustCompile("`[^`]+`")
	placeholder := regexp.MustCompile(`\b(?:[A-Z]|ADDRESS|BINARY|CLIENT|DEVICE|DIR|IP|NODE|SERVICE|SOCKET)\b`)
	checked := 0
	for _, cell := range firstCell.FindAllString(string(page), -1) {
		for _, message := range quote.FindAllString(cell, -1) {
			for part := range strings.SplitSeq(placeholder.ReplaceAllString(strings.Trim(message, "`"), "\n"), "\n") {
				if !strings.Contains(source.String(), part) {
					t.Errorf("no message has %q, of %s", part, message)
				}
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("the page quotes no message")
	}
}
