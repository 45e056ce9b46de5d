package main

import (
	"errors"
	"fmt"

	"github.com/bellglass/bellglass/test/harness"
)

const (
	// question is what each contender has numpy work out.
	question = "numpy.arange(1000).sum()"
	answer   = "499500\n"
	// oracle has imported numpy, and answers each line of a fifo.
	oracle = `import numpy
while True:
    with open("/tmp/ask") as ask, open("/tmp/answer", "w") as answer:
        print(eval(ask.read()), file=answer)`
	askOracle = `echo "$0" >/tmp/ask; read line </tmp/answer; echo $line`
)

// measureWarm compares a Python that is restored with one that has to start.
func measureWarm(d *harness.Daemon, s settings) (table, error) {
	cold := contender{name: "bellglass, cold"}
	restored := contender{name: "`--from`, with processes"}
	script := []string{"python3", "-c", "import numpy; print(" + question + ")"}
	contenders := []contender{runc, cold, restored}
	t := newTable(contenders)
	for _, args := range [][]string{
		{"start", "--name", "oracle", harness.DebianImage},
		{"exec", "oracle", "mkfifo", "/tmp/ask", "/tmp/answer"},
		{"exec", "-d", "oracle", "python3", "-c", oracle},
		{"exec", "--timeout", "2m", "oracle", "sh", "-c", askOracle, question},
		{"snapshot", "save", "--processes", "oracle", "warm"},
		{"rm", "oracle"},
	} {
		if err := d.Run("bellglass", args...).Failure(); err != nil {
			return t, err
		}
	}
	cells, err := inTurn(contenders, s.rounds, func(c contender) (sample, error) {
		var result harness.Result
		switch c.name {
		case cold.name:
			result = d.Run("bellglass", append([]string{"run", harness.DebianImage}, script...)...)
		case restored.name:
			result = d.Run("bellglass", "run", "--from", "warm", "sh", "-c", askOracle, question)
		default:
			result = d.Ctr(append([]string{"run", "--rm", "--runtime", c.runtime, harness.DebianImage, newID()}, script...)...)
		}
		if result.Failure() != nil || result.Stdout != answer {
			return sample{}, fmt.Errorf("%v", result)
		}
		return sample{figure: result.Took.Seconds() * 1000}, nil
	})
	t.rows = []row{{"An answer from Python with numpy", "ms", cells, targets{runc.name: 0.9}}}
	return t, errors.Join(err, d.Run("bellglass", "snapshot", "rm", "warm").Failure())
}
