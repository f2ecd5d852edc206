package settings

import (
	"fmt"
	"strings"
)

// setting is a row of the table. Its name is the flag and the key in the file.
type setting struct {
	name  string
	value value
	help  string
}

const variablePrefix = "SEAMGATE_"

func variableFor(name string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// shape says how a value may be written.
type shape int

const (
	shapeOne    shape = iota
	shapeToggle       // a flag that needs no argument
	shapeMany         // a list
	shapePairs        // a list of LEFT=RIGHT, which a file may write as a mapping
)

func (s shape) isList() bool { return s == shapeMany || s == shapePairs }

// value is a field of Settings, seen as text.
type value interface {
	shape() shape
	// clear empties a list, so that a source replaces what those of lower precedence gave.
	clear()
	// add sets the field, or appends one item to a list.
	add(text string) error
	String() string
	// exact differs whenever the values do; String may round.
	exact() string
}

type single[T any] struct {
	form   shape
	field  *T
	parse  func(string) (T, error)
	format func(T) string
}

func one[T any](field *T, parse func(string) (T, error)) single[T] {
	return single[T]{shapeOne, field, parse, func(v T) string { return fmt.Sprint(v) }}
}

func toggle(field *bool) single[bool] {
	v := one(field, parseBool)
	v.form = shapeToggle
	return v
}

// shown replaces the way that the help prints the default.
func (v single[T]) shown(format func(T) string) single[T] {
	v.format = format
	return v
}

func (v single[T]) shape() shape   { return v.form }
func (v single[T]) clear()         {}
func (v single[T]) String() string { return v.format(*v.field) }
func (v single[T]) exact() string  { return fmt.Sprint(*v.field) }

func (v single[T]) add(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.field = parsed
	}
	return err
}

type list[T any] struct {
	form  shape
	field *[]T
	parse func(string) (T, error)
}

func many[T any](field *[]T, parse func(string) (T, error)) list[T] {
	return list[T]{shapeMany, field, parse}
}

func pairs[T any](field *[]T, parse func(string) (T, error)) list[T] {
	return list[T]{shapePairs, field, parse}
}

func (v list[T]) shape() shape  { return v.form }
func (v list[T]) clear()        { *v.field = nil }
func (v list[T]) exact() string { return v.String() }

func (v list[T]) String() string {
	items := make([]string, len(*v.field))
	for i, item := range *v.field {
		items[i] = fmt.Sprint(item)
	}
	return strings.Join(items, ",")
}

func (v list[T]) add(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.field = append(*v.field, parsed)
	}
	return err
}

// item is a piece of text, and where it was written.
type item struct {
	text, origin string
}

// source is what the flags, the variables or the file say, by setting.
type source map[string][]item

// add records text for the setting, split at commas and line ends for a list.
func (src source) add(s setting, text, origin string) {
	if !s.value.shape().isList() {
		src[s.name] = []item{{strings.TrimSpace(text), origin}}
		return
	}
	items := src[s.name]
	for _, piece := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if piece = strings.TrimSpace(piece); piece != "" {
			items = append(items, item{piece, origin})
		}
	}
	src[s.name] = items
}

// apply returns an error for each item that cannot be read.
func (src source) apply(table []setting) []error {
	var errs []error
	for _, s := range table {
		items, given := src[s.name]
		if given {
			s.value.clear()
		}
		for _, it := range items {
			if err := s.value.add(it.text); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", it.origin, err))
			}
		}
	}
	return errs
}
