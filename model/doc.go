// Package model holds Promela models of the two rules that rest on every
// interleaving of two processes: wire 2's credit, and the takeover's commit.
// Its test has spin check them. It holds no Go code that the product uses.
//
// A model is not generated from the files that it names. Change it with them.
package model
