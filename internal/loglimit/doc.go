// Package loglimit limits how often a line is logged, so that a remote party or
// a repeating failure cannot flood the log. Lines that are left out are counted.
//
// It has no goroutine. It must not import any other package of this module.
package loglimit
