// A reverse proxy that renders the manifests in request bodies: go-proxy POLICIES LISTEN UPSTREAM.
package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"time"
)

// As sartor's own default. One byte more is read, so that sartor refuses a longer body.
const maxInput = 8 << 20

func rendering(engine Engine, next http.Handler) http.HandlerFunc {
	return func(writer http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(io.LimitReader(request.Body, maxInput+1))
		if err != nil {
			http.Error(writer, "the body broke off", http.StatusBadRequest)
			return
		}
		status := http.StatusOK
		if len(body) > 0 {
			status, body = engine.Render(body)
		}
		if status != http.StatusOK {
			writer.Header().Set("Content-Type", "application/json")
			writer.WriteHeader(status)
			_, _ = writer.Write(body)
			return
		}
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		next.ServeHTTP(writer, request)
	}
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: go-proxy POLICIES LISTEN UPSTREAM, with each address as HOST:PORT")
	}
	engine, err := Open("policy=" + os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Args[3]})
	server := http.Server{Addr: os.Args[2], Handler: rendering(engine, proxy), ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
