package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock    = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan     = regexp.MustCompile("`[^`\n]*`")
	markdownLink = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// manualPage is what the links of one page lead to, and what links may lead to in it.
type manualPage struct {
	links   []manualLink
	anchors []string
}

type manualLink struct{ file, anchor string }

// readManual returns the README and each page of docs, by their paths in root.
func readManual(t *testing.T, root fs.FS) map[string]manualPage {
	t.Helper()
	names, err := fs.Glob(root, "docs/*.md")
	if err != nil || len(names) == 0 {
		t.Fatalf("found no page: %v", err)
	}
	pages := map[string]manualPage{}
	for _, name := range append(names, "README.md") {
		data, err := fs.ReadFile(root, name)
		if err != nil {
			t.Fatal(err)
		}
		var page manualPage
		text := codeBlock.ReplaceAllString(string(data), "")
		for _, match := range heading.FindAllStringSubmatch(text, -1) {
			words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
			page.anchors = append(page.anchors, strings.ReplaceAll(words, " ", "-"))
		}
		for _, match := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
			switch file, anchor := match[1], match[2]; {
			case file == "":
				page.links = append(page.links, manualLink{name, anchor})
			case !strings.Contains(file, "://"):
				page.links = append(page.links, manualLink{path.Join(path.Dir(name), file), anchor})
			}
		}
		pages[name] = page
	}
	return pages
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	root := os.DirFS("../..")
	pages := readManual(t, root)
	for name, page := range pages {
		for _, link := range page.links {
			if _, err := fs.Stat(root, link.file); err != nil {
				t.Errorf("%s has a dead link: %v", name, err)
			} else if link.anchor != "" && !slices.Contains(pages[link.file].anchors, link.anchor) {
				t.Errorf("%s links to %s#%s, which is no heading", name, link.file, link.anchor)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	t.Parallel()
	pages := readManual(t, os.DirFS("../.."))
	for name := range pages {
		if name != "README.md" && !slices.Contains(pages["README.md"].links, manualLink{file: name}) {
			t.Errorf("the README does not link to %s", name)
		}
	}
}
