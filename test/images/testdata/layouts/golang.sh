# The official golang image, after one build has filled root's cache.
install -d -m 1777 /go /go/src /go/bin
cd /tmp
printf 'package main\n\nfunc main() {}\n' >main.go
go build main.go
