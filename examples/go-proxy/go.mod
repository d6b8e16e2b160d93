module example.com/go-proxy

go 1.22
