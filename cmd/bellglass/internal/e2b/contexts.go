package e2b

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/interpreter"
	"github.com/bellglass/bellglass/internal/fault"
)

const (
	// interpreterPort is where the SDKs look for runCode.
	interpreterPort = 49999
	defaultContext  = "default"
	python          = "python"
	maxContexts     = 16
)

// interpreterRoutes refuse with 404 where they can: of any other refusal, the
// JavaScript SDK shows only the number.
func (b *box) interpreterRoutes() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]handler{
		"POST /execute":               b.execute,
		"POST /contexts":              b.createContext,
		"GET /contexts":               b.listContexts,
		"POST /contexts/{id}/restart": b.restartContext,
		"DELETE /contexts/{id}":       b.removeContext,
		"/":                           unserved,
	} {
		mux.Handle(pattern, serve)
	}
	return mux
}

// codeContext is an interpreter with a state of its own.
type codeContext struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Dir      string `json:"cwd"`
}

func checkLanguage(language string) error {
	if name := strings.ToLower(strings.TrimSpace(language)); name != "" && name != python {
		return problemf(http.StatusNotFound, "bellglass has an interpreter for Python alone, and none for %s: use commands.run", fault.Quote(language))
	}
	return nil
}

func (b *box) contexts() map[string]string {
	all := map[string]string{defaultContext: envd.Home}
	maps.Copy(all, b.snapshot().Contexts)
	return all
}

func (b *box) interpreter(id string) (interpreter.Python, error) {
	dir, known := b.contexts()[id]
	if !known {
		return interpreter.Python{}, problemf(http.StatusNotFound, "there is no context %s", fault.Quote(id))
	}
	return interpreter.Python{Client: b.client, Sandbox: b.id, Name: id, Dir: dir}, nil
}

func (b *box) listContexts(w http.ResponseWriter, _ *http.Request) error {
	var all []codeContext
	for id, dir := range b.contexts() {
		all = append(all, codeContext{id, python, dir})
	}
	slices.SortFunc(all, func(a, b codeContext) int { return cmp.Compare(a.ID, b.ID) })
	envd.Reply(w, http.StatusOK, all)
	return nil
}

func (b *box) createContext(w http.ResponseWriter, r *http.Request) error {
	asked, err := decode[codeContext](w, r, maxBody)
	if err = cmp.Or(err, checkLanguage(asked.Language)); err != nil {
		return err
	}
	made := codeContext{strings.ToLower(rand.Text()), python, path.Clean(asked.Dir)}
	if !path.IsAbs(made.Dir) {
		made.Dir = path.Join(envd.Home, made.Dir)
	}
	err = b.update(func(r *record) error {
		if len(r.Contexts) >= maxContexts {
			return problemf(http.StatusTooManyRequests, "the sandbox has %d contexts, which is the limit: remove one", maxContexts)
		}
		all := map[string]string{made.ID: made.Dir}
		maps.Copy(all, r.Contexts)
		r.Contexts = all
		return nil
	})
	if err != nil {
		return err
	}
	if err := b.startContext(r.Context(), made.ID); err != nil {
		return errors.Join(err, b.forgetContext(made.ID))
	}
	envd.Reply(w, http.StatusOK, made)
	return nil
}

func (b *box) startContext(ctx context.Context, id string) error {
	py, err := b.interpreter(id)
	if err == nil {
		err = py.Start(ctx)
	}
	if err != nil {
		return problemf(http.StatusNotFound, "%s", err)
	}
	return nil
}

func (b *box) stopContext(ctx context.Context, id string) error {
	py, err := b.interpreter(id)
	if err != nil {
		return err
	}
	return py.Stop(ctx)
}

func (b *box) forgetContext(id string) error {
	return b.update(func(r *record) error {
		r.Contexts = maps.Clone(r.Contexts)
		delete(r.Contexts, id)
		return nil
	})
}

func (b *box) restartContext(_ http.ResponseWriter, r *http.Request) error {
	if err := b.stopContext(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	return b.startContext(r.Context(), r.PathValue("id"))
}

func (b *box) removeContext(_ http.ResponseWriter, r *http.Request) error {
	if err := b.stopContext(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	return b.forgetContext(r.PathValue("id"))
}
