package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// toolVariables name the folders in which tools install and cache.
var toolVariables = strings.Fields(`GOPATH GOBIN GOCACHE GOMODCACHE CARGO_HOME CARGO_TARGET_DIR RUSTUP_HOME
	NPM_CONFIG_PREFIX npm_config_prefix NPM_CONFIG_CACHE npm_config_cache PNPM_HOME YARN_CACHE_FOLDER COREPACK_HOME NVM_DIR BUN_INSTALL DENO_DIR
	VIRTUAL_ENV CONDA_PREFIX CONDA_DIR MAMBA_ROOT_PREFIX PYENV_ROOT PYTHONUSERBASE PYTHONPYCACHEPREFIX PIP_CACHE_DIR PIPX_HOME PIPX_BIN_DIR
	POETRY_HOME POETRY_CACHE_DIR UV_CACHE_DIR UV_PROJECT_ENVIRONMENT UV_PYTHON_INSTALL_DIR UV_TOOL_DIR HF_HOME
	GEM_HOME BUNDLE_PATH GRADLE_USER_HOME MAVEN_CONFIG SDKMAN_DIR COMPOSER_HOME DOTNET_CLI_HOME NUGET_PACKAGES
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR TMPDIR`)

func (h *hardening) wantToolHomes() {
	left := maxSearched
	for _, name := range toolVariables {
		dirs := folderList(h.askedEnv(name))
		for _, dir := range dirs[:min(len(dirs), left)] {
			h.conceal(dir, name)
			h.want(dir, "named by "+name)
			left--
		}
	}
	for _, dir := range folderList(h.askedPath()) {
		switch prefix := path.Dir(path.Clean(dir)); {
		case h.image().has(prefix + "/pyvenv.cfg"):
			h.want(prefix, "a virtual environment on PATH")
		case h.image().has(prefix + "/conda-meta"):
			h.want(prefix, "a conda prefix on PATH")
		}
	}
}

// conceal has changes call a folder by its variable, unless the image has it.
// They are logged, and no value of the environment may be.
func (h *hardening) conceal(asked, variable string) {
	if dir, err := h.Host.ResolveInImage(asked); err == nil && !h.image().has(dir) {
		h.result.concealed[dir] = "$" + variable
	}
}

func (r *Result) shown(dir string) string { return cmp.Or(r.concealed[dir], dir) }

// pycache is where Python keeps the bytecode that its image lacks.
const pycache = "/tmp/.pycache"

// suitTools adapts npm and Python to folders that stay read-only.
func suitTools(h *hardening) {
	if h.result.Role == Pause {
		return
	}
	isWritable := h.result.isWritable
	// nvm refuses to work beside NPM_CONFIG_PREFIX, which would also override an .npmrc.
	_, npm, hasNpm := h.image().lookPath("npm", "/", h.askedPath())
	npmrc, _ := h.Host.ReadImageFile(h.result.home + "/.npmrc")
	h.result.ownNpmPrefix = hasNpm && isWritable(npm) || isWritable(h.askedEnv("NVM_DIR")) || isWritable(h.askedEnv("npm_config_prefix")) ||
		isWritable(h.result.home) && slices.ContainsFunc(strings.Split(string(npmrc), "\n"), func(line string) bool { return strings.HasPrefix(line, "prefix") })

	// With the variable set, Python ignores the bytecode that an image has. And
	// the code of a listed program must not come from scratch.
	if !h.layered() || h.Profile.Commands.Allow != nil || h.askedEnv("PYTHONDONTWRITEBYTECODE") != "" {
		return
	}
	if _, python, ok := h.image().lookPath("python3", "/", h.askedPath()); ok {
		module := path.Join(python, "../../lib", path.Base(python), "json")
		h.result.lacksBytecode = h.image().has(module) && !h.image().has(module+"/__pycache__") && !isWritable(module)
	}
}
