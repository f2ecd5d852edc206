package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFileBytes bounds the configuration file; a longer one is refused.
const maxFileBytes = 1 << 20

var errUnknownKey = errors.New("unknown key")

func readFile(path string, table []setting) (source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("--config: %s is longer than %s: is it the right file?", path, formatMiB(maxFileBytes))
	}
	return parseFile(path, data, table)
}

// parseFile returns what it could read beside an error for all that it could not.
func parseFile(path string, data []byte, table []setting) (source, error) {
	f := file{path: path, table: table, found: source{}, keyLines: map[string]int{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return f.found, errors.Join(f.errs...)
		case err != nil:
			return nil, fmt.Errorf("%s: %s%s", path, strings.TrimPrefix(err.Error(), "yaml: "), syntaxHint(data))
		}
		for _, root := range document.Content {
			f.readRoot(root)
		}
	}
}

// file reads YAML nodes and not Go values, to keep line numbers and to keep YAML
// from deciding that 0660 is 432, or that the node called no is false.
type file struct {
	path     string
	table    []setting
	found    source
	keyLines map[string]int
	errs     []error
}

func (f *file) fail(at *yaml.Node, format string, args ...any) {
	f.errs = append(f.errs, fmt.Errorf("%s: line %d: %w", f.path, at.Line, fmt.Errorf(format, args...)))
}

func (f *file) readRoot(root *yaml.Node) {
	if isNull(root) {
		return
	}
	if root.Kind != yaml.MappingNode {
		f.fail(root, "expected lines of `key: value`, with a space after the colon")
		return
	}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		row := slices.IndexFunc(f.table, func(s setting) bool { return s.name == key.Value })
		switch {
		case row < 0:
			f.fail(key, "%w %q: the nearest is %q", errUnknownKey, key.Value, f.nearestKey(key.Value))
		case f.keyLines[key.Value] != 0:
			f.fail(key, "%s is set on line %d already: keep one", key.Value, f.keyLines[key.Value])
		default:
			f.keyLines[key.Value] = key.Line
			f.readValue(f.table[row], value)
		}
	}
}

func (f *file) nearestKey(key string) string {
	names := make([]string, len(f.table))
	for i, row := range f.table {
		names[i] = row.name
	}
	name, _ := nearest(strings.ToLower(key), names)
	return name
}

func (f *file) readValue(row setting, node *yaml.Node) {
	switch {
	case isNull(node):
	case node.Kind == yaml.SequenceNode && row.value.shape().isList():
		f.found[row.name] = nil
		for _, element := range node.Content {
			f.readElement(row, resolve(element))
		}
	case node.Kind == yaml.MappingNode && row.value.shape() == shapePairs:
		f.readElement(row, node)
	default:
		if text, ok := f.scalar(row, node); ok {
			f.found.add(row, text, f.origin(row, node))
		}
	}
}

// readElement takes items whole, so that a path in one may hold a comma.
func (f *file) readElement(row setting, node *yaml.Node) {
	add := func(text string, at *yaml.Node) {
		f.found[row.name] = append(f.found[row.name], item{strings.TrimSpace(text), f.origin(row, at)})
	}
	switch {
	case isNull(node):
	case node.Kind == yaml.MappingNode && row.value.shape() == shapePairs:
		_, isForward := row.value.(forwardList)
		for pair := range slices.Chunk(node.Content, 2) {
			left, leftOK := f.scalar(row, resolve(pair[0]))
			right, rightOK := f.scalars(row, resolve(pair[1]))
			switch {
			case !leftOK || !rightOK:
			case isForward && node.Style&yaml.FlowStyle != 0 && isNull(pair[1]):
				add(left, pair[0]) // YAML reads {ADDR: pg@a,b} as two pairs
			default:
				add(left+"="+right, pair[0])
			}
		}
	default:
		if text, ok := f.scalar(row, node); ok {
			add(text, node)
		}
	}
}

// scalars reads the right side of a pair: one scalar, or a list of them where that names nodes.
func (f *file) scalars(row setting, node *yaml.Node) (string, bool) {
	if !takesNodes(row) || node.Kind != yaml.SequenceNode {
		return f.scalar(row, node)
	}
	texts := make([]string, len(node.Content))
	for i, element := range node.Content {
		var ok bool
		if texts[i], ok = f.scalar(row, resolve(element)); !ok {
			return "", false
		}
	}
	return strings.Join(texts, ","), true
}

func (f *file) scalar(row setting, node *yaml.Node) (string, bool) {
	switch {
	case node.Kind != yaml.ScalarNode:
		f.fail(node, "%s: expected one value, not a list or mapping; a value that starts with [ or holds \": \" needs quotes", row.name)
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		// Unquoted, `!= 0.3.1` is the value 0.3.1 with a tag: the opposite of what was meant.
		f.fail(node, "%s: a value that starts with ! needs quotes", row.name)
	default:
		return node.Value, true
	}
	return "", false
}

func (f *file) origin(row setting, at *yaml.Node) string {
	return fmt.Sprintf("%s: line %d: %s", f.path, at.Line, row.name)
}

// takesNodes reports whether the right side of a pair may go on after a comma.
func takesNodes(row setting) bool {
	switch row.value.(type) {
	case allowList, forwardList:
		return true
	}
	return false
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
