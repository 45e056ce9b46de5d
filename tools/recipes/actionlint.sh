# The checker of GitHub's workflows.
TAKES='30 seconds'

build() {
	ready_or_built actionlint 1.7.12 github.com/rhysd/actionlint/cmd/actionlint
}
