# Open Policy Agent.
TAKES='1 minute'

build() {
	ready_or_built opa 1.17.0 github.com/open-policy-agent/opa
}
