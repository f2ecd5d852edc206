// Package sleep waits for a time, unless a context ends first.
//
// It must not import any other package of this module.
package sleep
