// Package rc tests links and gateways over real verbs, on the two hosts of a
// lab. The tests are behind the build tag lab: run make test-rc. They share the
// hosts, run one at a time, and leave them as they found them.
package rc
