package settings

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// commonMistakes are the usual reasons for a file not being YAML. The parser's own
// message seldom names them, and often gives another line.
var commonMistakes = []struct {
	in     func(line string) bool
	remedy string
}{
	{func(line string) bool { return !utf8.ValidString(line) }, "is not UTF-8: save the file as UTF-8"},
	{regexp.MustCompile("^```").MatchString, "is a Markdown fence: remove it"},
	{regexp.MustCompile(`^ *\t`).MatchString, "is indented with a tab: use spaces"},
	{regexp.MustCompile(`^[^#]*\x{a0}`).MatchString, "holds a no-break space: use an ordinary one"},
	{regexp.MustCompile(`^[^#"']*(\[[0-9A-Fa-f]*:[^\]]*\][:=]|: +[>!]=? *v?\d)`).MatchString, "has a value that starts with [, > or !: put it in quotes"},
	{regexp.MustCompile(`^[a-z-]+(:\S| *=)`).MatchString, "is not `key: value`, with a space after the colon"},
}

// syntaxHint returns a remark to append to a syntax error, or nothing.
func syntaxHint(data []byte) string {
	for i, line := range strings.Split(string(data), "\n") {
		for _, mistake := range commonMistakes {
			if mistake.in(line) {
				return fmt.Sprintf(" (line %d %s)", i+1, mistake.remedy)
			}
		}
	}
	return ""
}
