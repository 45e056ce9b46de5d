# runsc, and the helpers that it expects in gvisor-bin/ beside it.
PINS=(gvisor/go.mod gvisor/go.sum gvisor/precompile/main.go gvisor/restore.patch gvisor/memory.patch)
PACKAGES=(gcc:gcc libc6-dev patch:patch)
TAKES='3 minutes'

# precompile MODULE adds the seccomp filters to the gVisor that MODULE vendors. Most of the
# sentry's 600 are for host networks and devices, which no sandbox gets, and take long to compile.
precompile() {
	local config=$1/vendor/gvisor.dev/gvisor/runsc/boot/filter/config
	as_owner sed -i 's/^func optionsToPrecompile(/func everyOption(/' "$config/config_precompiled.go"
	as_owner tee "$config/narrow.go" >/dev/null <<-'GO'
		package config

		import "slices"

		func optionsToPrecompile() ([]Options, error) {
			all, err := everyOption()
			return slices.DeleteFunc(all, func(o Options) bool {
				return o.HostNetwork || o.NVProxy || o.TPUProxy || o.RDMAProxy || o.Platform.ConfigKey() == "ptrace"
			}), err
		}
	GO
	go -C "$1" run ./precompile
}

build() {
	# The copy is always made at one path, so that Go's cache serves the next build.
	local module=$CACHE/gvisor.source helpers=$OUT/bin/gvisor-bin source version pair
	export CGO_ENABLED=0
	rm -rf --one-file-system "$module"
	as_owner cp -r "$ROOT/tools/gvisor" "$module"
	go -C "$module" mod vendor
	cat "$module"/*.patch | as_owner patch -s -F0 -p1 -d "$module/vendor/gvisor.dev/gvisor"
	precompile "$module"
	read -r version source < <(go -C "$ROOT/tools/gvisor" list -m -f '{{.Version}} {{.Dir}}/runsc' gvisor.dev/gvisor)
	for pair in runsc=../runsc runsc/cmd/sentry=gvisor_sentry runsc/cmd/netgofer=runsc-netgofer; do
		go -C "$module" build -v -buildvcs=false -ldflags "-X gvisor.dev/gvisor/runsc/version.version=$version" \
			-o "$(realpath -m "$helpers/${pair#*=}")" "gvisor.dev/gvisor/${pair%=*}"
	done
	rm -rf --one-file-system "$module"
	for pair in prewarmer=gvisor-sentry-prewarmer fdparking=runsc-fd-parking procumounter=gvisor-proc-umounter; do
		gcc -Os -ffreestanding -fno-stack-protector -static -nostdlib -nostartfiles -no-pie -fno-pie \
			-o "$helpers/${pair#*=}" "$source/${pair%=*}/${pair%=*}.c"
	done
}
