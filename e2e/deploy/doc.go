// Package deploy tests Seamgate as an operator gets it: from the package, the
// tarball and `go install`, under systemd, and rolled by the fleet script. It
// installs nothing on the machine. It has only tests, and must not import gateway.
package deploy
