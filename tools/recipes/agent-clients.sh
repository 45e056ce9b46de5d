# The MCP and E2B clients that test/agents drives, as one archive: to link each of
# their files would take longer than the tests.
PINS=(agents/package.json agents/package-lock.json)
TAKES='20 seconds'

build() {
	local clients=$PWD/clients
	mkdir "$clients"
	cp "$ROOT"/tools/agents/package{,-lock}.json "$clients"
	if ! node -e 'process.exit(Number(parseInt(process.versions.node) < 20))'; then
		type -P micromamba || die "put Node 20 or later on PATH, or install micromamba to have it fetched"
		micromamba create --yes --prefix "$clients/node" --override-channels --channel conda-forge nodejs=20
	fi
	(cd "$clients" && PATH=$clients/node/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund)
	tar -C "$clients" -cf "$OUT/agent-clients.tar" .
}
