//go:build e2e

package images

import "testing"

const pipInstall = "pip install --quiet --no-index --find-links /packages greet\n"

func TestPipInstallsBesideTheSystemsPython(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(python, pipInstall+"python main.py; greet").Prints(t, "hello\nhello")
	})
}

func TestPipInstallsIntoAVenvOnPath(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(venv, pipInstall+"python main.py; command -v greet").Prints(t, "hello\n/opt/venv/bin/greet")
	})
}

// Bytecode lasts as long as the container: a cache between containers would let
// one workload write the code of the next.
func TestOnlyTheFirstPythonCompilesItsLibrary(t *testing.T) {
	const loadedFrom = `python -v -c 'import json' 2>&1 | sed -n 's/^# code object from .*json.*__init__.*\.\(pyc*\).*/\1/p'` + "\n"
	bothSides(t, func(t *testing.T, s side) {
		s.run(python, loadedFrom+loadedFrom).Prints(t, "py\npyc")
	})
}

func TestNpmWorksInRootsFolderAndTheImageStaysAsItWas(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(node, `npm install --silent --offline ./p.tgz; sed -i s/old/new/ index.js; npm test --silent`).Prints(t, "hello\nnew")
		s.run(node, "ls -A; cat index.js").Prints(t, "index.js\np.tgz\npackage.json\nconsole.log(\"old\")")
	})
}

func TestNpmInstallsGlobally(t *testing.T) {
	const install = "npm install --silent --offline --global /packages/greet-1.0.0.tgz; greet\n"
	bothSides(t, func(t *testing.T, s side) {
		s.run(node, install).Prints(t, "hello")
		s.run(devcontainer, install+"command -v greet").Prints(t, "hello\n/usr/local/share/npm-global/bin/greet")
	})
}

func TestGoInstallsIntoGopath(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(golang, `GOPROXY=file:///packages/go GOSUMDB=off go install example.test/greet@latest
			greet 2>&1; command -v greet; ls /go/pkg/mod/example.test`).Prints(t, "hello\n/go/bin/greet\ngreet@v1.0.0")
	})
}

func TestCargoBuildsAndInstalls(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(rust, `sed -i s/hello/edited/ src/main.rs; cargo install --quiet --offline --debug --path .
			target/debug/greet; greet; command -v greet`).Prints(t, "edited\nedited\n/usr/local/cargo/bin/greet")
	})
}

func TestUvRunsAProject(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(uv, "uv run main.py; ls -d uv.lock .venv/bin/greet").Prints(t, "hello\n.venv/bin/greet\nuv.lock")
	})
}

func TestToolInRootsClosedHomeRuns(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(uv, "stat -c %a /root; command -v greet").Prints(t, "700\n/root/.local/bin/greet")
		// With no shell, it is the runtime that must find it.
		s.NerdctlRun(s.flags(uv.Name, "greet")...).Prints(t, "hello")
	})
}

func TestJupytersUserOwnsItsHomeAndConda(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(jupyter, pipInstall+`whoami; command -v greet; greet >work/note
			cat ~/work/note ~/.jupyter/config.py ~/.local/share/jupyter/runtime/pid`).
			Prints(t, "jovyan\n/opt/conda/bin/greet\nhello\ntheme = \"dark\"\n1")
	})
}

func TestDevcontainersUserKeepsItsDotfiles(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.run(devcontainer, `bash -lc 'echo $HOME $EDITOR'; cd; git init --quiet project; cd project
			git commit --quiet --allow-empty --message first; git log --format=%an`).Prints(t, "/home/vscode dotfile\nDotfile")
	})
}

// solveTask does what an agent does in a benchmark's image, in a login shell.
const solveTask = `command -v python
git status --short
python -m pytest --quiet | grep -o '^1 [a-z]*'
sed -i 's/a - b/b + a + 0/' src/sums/__init__.py
python -m pytest --quiet | grep -o '^1 [a-z]*'
git mv tests/test_add.py tests/test_sums.py
git commit --quiet --all --message fix
git show --format='%an %s' --name-only`

const taskSolved = `/opt/miniconda3/envs/testbed/bin/python
1 failed
1 passed
Bench fix

src/sums/__init__.py
tests/test_sums.py`

func TestBenchmarkTaskIsSolved(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.NerdctlRun(s.flags(swebench.Name, "bash", "-lec", solveTask)...).Prints(t, taskSolved)
	})
}

func TestBenchmarkTaskIsSolvedUnderCtr(t *testing.T) {
	bothSides(t, func(t *testing.T, s side) {
		s.CtrRun(swebench.Name, "task", "bash", "-lec", solveTask).Prints(t, taskSolved)
	})
}

func TestBenchmarkTaskIsSolvedUnderTheCLI(t *testing.T) {
	t.Parallel()
	b := daemon.Bed()
	b.Run("bellglass", "run", swebench.Name, "bash", "-lec", solveTask).Prints(t, taskSolved)

	// A kept sandbox starts from the image too, and keeps an edit from call to call.
	id := b.Run("bellglass", "start", swebench.Name).OK(t)
	t.Cleanup(func() { b.Run("bellglass", "rm", id).OK(t) })
	b.Run("bellglass", "exec", id, "sh", "-c", "echo note >>setup.py").OK(t)
	b.Run("bellglass", "exec", id, "sh", "-c", "git log --format=%s; git status --short").Prints(t, "first\n M setup.py")
}
