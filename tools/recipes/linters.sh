# ESLint, ruff and mypy, as one archive of their many files. Without micromamba,
# lint-scripts takes ruff and mypy from PATH.
PINS=(linters/package.json linters/package-lock.json)
TAKES='30 seconds'

build() {
	from_npm linters
	if type -P micromamba; then
		micromamba create --yes --prefix "$PWD/linters/python" --override-channels --channel conda-forge ruff=0.16.9 mypy=2.3.0
		# Its first line names the folder in which it was built.
		sed -i '1c#!/usr/bin/env python3' linters/python/bin/mypy
	fi
	tar -C linters --anchored --exclude=./python/{include,share,man} -cf "$OUT/linters.tar" .
}
