// Command exposed prints the types of internal packages that a user can reach
// through the API of the other packages, one on each line as IMPORTPATH.NAME.
// apidiff compares such types by name alone, so .ci/check-api needs the list.
//
// Its input has a line for each package of the API:
//
//	go list -export -f '{{.ImportPath}} {{.Export}}' PACKAGE... | exposed
package main

import (
	"bufio"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"strings"
)

func main() {
	seen := reached{}
	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		path, exportFile, _ := strings.Cut(input.Text(), " ")
		open := func(string) (io.ReadCloser, error) { return os.Open(exportFile) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			log.Fatalf("read the API of %s: %v", path, err)
		}
		for _, name := range pkg.Scope().Names() {
			seen.object(pkg.Scope().Lookup(name))
		}
	}
	if err := input.Err(); err != nil {
		log.Fatal(err)
	}
	for name := range seen {
		if strings.Contains(name, "/internal/") {
			fmt.Println(name)
		}
	}
}

// reached holds the full names of the types that have been visited.
type reached map[string]bool

func (r reached) object(o types.Object) {
	// An embedded field lends its own fields and methods, whatever its name.
	if field, ok := o.(*types.Var); o.Exported() || ok && field.Embedded() {
		r.visit(o.Type())
	}
}

func (r reached) visit(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		r.named(t)
	case *types.Struct:
		for field := range t.Fields() {
			r.object(field)
		}
	case *types.Interface:
		for method := range t.Methods() {
			r.object(method)
		}
	case *types.Signature:
		r.visit(t.Params())
		r.visit(t.Results())
	case *types.Tuple:
		for v := range t.Variables() {
			r.visit(v.Type())
		}
	case *types.Map:
		r.visit(t.Key())
		r.visit(t.Elem())
	case interface{ Elem() types.Type }:
		r.visit(t.Elem())
	}
}

func (r reached) named(t *types.Named) {
	for argument := range t.TypeArgs().Types() {
		r.visit(argument)
	}
	if t.Obj().Pkg() == nil { // error
		return
	}
	name := t.Obj().Pkg().Path() + "." + t.Obj().Name()
	if r[name] {
		return
	}
	r[name] = true
	r.visit(t.Underlying())
	for method := range t.Methods() {
		r.object(method)
	}
}
