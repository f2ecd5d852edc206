// Package compattest is the suite that every wire version passes, and the model
// link that it runs on. The model fails a test on any overrun, and on any use
// of an Output that a transport would not allow.
//
// Only tests import it. It must not import a wire version.
package compattest
