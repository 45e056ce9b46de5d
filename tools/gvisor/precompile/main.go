// Command precompile fills in the seccomp filters that gVisor's own build
// compiles in advance and its Go module leaves out. Without them the sentry and
// the gofer each compile theirs at every start.
//
// It edits the vendored gVisor of the module that it is run in, for the
// architecture that it is run on.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"gvisor.dev/gvisor/pkg/seccomp/precompiledseccomp"
	sentry "gvisor.dev/gvisor/runsc/boot/filter/config"
	gofer "gvisor.dev/gvisor/runsc/gofer/fs/filter/config"
)

func main() {
	if err := errors.Join(fill("boot", sentry.PrecompiledPrograms), fill("gofer/fs", gofer.PrecompiledPrograms)); err != nil {
		log.Fatal(err)
	}
}

// fill adds the programs to the empty switch in which one part of runsc looks for them.
func fill(part string, compile func() ([]precompiledseccomp.Program, error)) error {
	const opening = "switch programName {\n"
	path := "vendor/gvisor.dev/gvisor/runsc/" + part + "/filter/filter_precompiled.go"
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, after, found := strings.Cut(string(source), opening)
	if !found || !strings.HasPrefix(after, "\t}") {
		return fmt.Errorf("%s has no empty switch to fill", path)
	}
	programs, err := compile()
	if err != nil {
		return err
	}
	var cases strings.Builder
	for _, program := range programs {
		cases.WriteString(program.SwitchCase("precompiledseccomp"))
	}
	log.Printf("%s: %d filters", part, len(programs))
	return os.WriteFile(path, []byte(before+opening+cases.String()+after), 0o644)
}
