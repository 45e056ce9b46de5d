# The MCP and E2B clients that test/agents drives, as one archive: to link each of
# their files would take longer than the tests.
PINS=(agents/package.json agents/package-lock.json)
TAKES='20 seconds'

build() {
	from_npm agents
	tar -C agents -cf "$OUT/agent-clients.tar" .
}
