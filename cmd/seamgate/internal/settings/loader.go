package settings

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/seamgate/seamgate/internal/rundir"
)

// Loader remembers the flags, so that it can read the other sources afresh.
type Loader struct {
	flags      source
	configPath string
}

// NewLoader defines --config and every setting in flags.
func NewLoader(flags *pflag.FlagSet) *Loader {
	s := defaults()
	return newLoader(flags, s.table())
}

func newLoader(flags *pflag.FlagSet, table []setting) *Loader {
	l := &Loader{flags: source{}}
	flags.StringVar(&l.configPath, "config", "", "YAML `FILE` whose keys are the names of these flags")
	for _, row := range table {
		flag := flags.VarPF(flagValue{row, l.flags}, row.name, "", row.help)
		if row.value.shape() == shapeToggle {
			flag.NoOptDefVal = "true"
		}
	}
	return l
}

// flagValue only records its text: Load reads all sources alike.
type flagValue struct {
	row  setting
	into source
}

func (f flagValue) String() string { return f.row.value.String() }

func (f flagValue) Set(text string) error {
	f.into.add(f.row, text, "--"+f.row.name)
	return nil
}

func (f flagValue) Type() string {
	if f.row.value.shape() == shapeToggle {
		return "bool"
	}
	return "value"
}

// Load returns valid settings, or an error with a line for each mistake.
// environ is as from os.Environ.
func (l *Loader) Load(environ []string) (Settings, error) {
	s := defaults()
	if err := errors.Join(l.read(s.table(), environ)...); err != nil {
		return Settings{}, err
	}
	s.completePorts()
	return s, s.Validate()
}

// read sets the table's fields from each source in turn, and returns the mistakes one by one.
func (l *Loader) read(table []setting, environ []string) (errs []error) {
	variables := ownVariables(environ)
	if path := cmp.Or(l.configPath, variables[variableFor("config")]); path != "" {
		file, err := readFile(path, table)
		errs = file.apply(table)
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			errs = append(errs, joined.Unwrap()...)
		} else {
			errs = append(errs, err)
		}
	}
	environment := source{}
	for _, row := range table {
		if text := variables[variableFor(row.name)]; text != "" {
			environment.add(row, text, variableFor(row.name))
		}
	}
	errs = append(errs, environment.apply(table)...)
	return append(errs, l.flags.apply(table)...)
}

// Misspelt returns a warning for each variable that is nearly a setting's. An
// unknown variable is no error: Kubernetes sets SEAMGATE_PORT and others for a
// Service of that name.
func Misspelt(environ []string) []string {
	known := []string{variableFor("config")}
	for _, row := range new(Settings).table() {
		known = append(known, variableFor(row.name))
	}
	var warnings []string
	for name := range ownVariables(environ) {
		if meant, edits := nearest(name, known); edits == 1 || edits == 2 {
			warnings = append(warnings, fmt.Sprintf("the variable %q is ignored: did you mean %s?", name, meant))
		}
	}
	return warnings
}

// ownVariables takes off the quotes and the carriage return that an
// environment file can leave on a value.
func ownVariables(environ []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, variablePrefix) {
			continue
		}
		text = strings.TrimSpace(text)
		if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
			text = text[1:last]
		}
		variables[name] = text
	}
	return variables
}

// Dir returns the run directory as Load would, for a command that has no other
// setting. flag is the value of --dir, or empty.
func Dir(flag string, environ []string) string {
	return cmp.Or(NamedDir(flag, environ), rundir.Default())
}

// NamedDir is Dir, but is empty if neither the flag nor the variable names one.
func NamedDir(flag string, environ []string) string {
	dir := cmp.Or(flag, ownVariables(environ)[variableFor("dir")])
	if absolute, err := parsePath(dir); dir != "" && err == nil {
		return absolute
	}
	return dir
}
