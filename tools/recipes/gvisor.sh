# runsc, and the helpers that it expects in gvisor-bin/ beside it.
PINS=(gvisor/go.mod gvisor/go.sum)
PACKAGES=(gcc:gcc libc6-dev)
TAKES='3 minutes'

build() {
	local module=$ROOT/tools/gvisor helpers=$OUT/bin/gvisor-bin source pair
	export CGO_ENABLED=0
	go -C "$module" build -v -o "$OUT/bin/runsc" gvisor.dev/gvisor/runsc
	go -C "$module" build -v -o "$helpers/gvisor_sentry" gvisor.dev/gvisor/runsc/cmd/sentry
	go -C "$module" build -v -o "$helpers/runsc-netgofer" gvisor.dev/gvisor/runsc/cmd/netgofer
	source=$(go -C "$module" list -m -f '{{.Dir}}' gvisor.dev/gvisor)/runsc
	for pair in prewarmer=gvisor-sentry-prewarmer fdparking=runsc-fd-parking procumounter=gvisor-proc-umounter; do
		gcc -Os -ffreestanding -fno-stack-protector -static -nostdlib -nostartfiles -no-pie -fno-pie \
			-o "$helpers/${pair#*=}" "$source/${pair%=*}/${pair%=*}.c"
	done
}
