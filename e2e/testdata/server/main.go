// Command server is the small child that every supervisor runs in BenchmarkPeers.
//
//	server ADDRESS PIDFILE
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

func main() {
	began := time.Now()
	if err := os.WriteFile(os.Args[2], fmt.Appendln(nil, os.Getpid()), 0o600); err != nil {
		log.Fatal(err)
	}
	var probes atomic.Int64
	var hung atomic.Bool
	http.HandleFunc("/healthz", func(_ http.ResponseWriter, r *http.Request) {
		probes.Add(1)
		if hung.Load() {
			<-r.Context().Done()
		}
	})
	http.HandleFunc("/state", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, os.Getpid(), began.UnixNano(), probes.Load())
	})
	http.HandleFunc("/hang", func(http.ResponseWriter, *http.Request) { hung.Store(true) })
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { os.Exit(0) })
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
