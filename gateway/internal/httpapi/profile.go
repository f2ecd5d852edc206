package httpapi

import (
	"net/http"
	"net/http/pprof"
)

// withProfiles adds Go's profiles to next. They show the program's insides and
// cost CPU, so only the admin socket has them.
func withProfiles(next http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", next)
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return mux
}
