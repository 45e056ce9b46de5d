package spec

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
)

// GatewayAddress is the router and the name server of a sandbox with egress.
const GatewayAddress = "198.18.0.1"

const (
	resolvConf       = "/etc/resolv.conf"
	maxEgressEntries = 1024
)

// Egress is what the shim must set up for a sandbox that may reach some hosts.
// The spec of its first container names the network at NetworkPath.
type Egress struct {
	// Policy holds what this sandbox was granted, and no more.
	Policy profiles.Egress
	// PodNetwork and PodResolvConf are the network namespace's path and the
	// resolver's settings with which a pod's gateway gets out. Only a pause
	// container has them.
	PodNetwork    string
	PodResolvConf []byte
	// TrustFiles index the Files to which the sandbox's own authority must be
	// appended, if Policy has Hosts.
	TrustFiles []int

	// trustBundle is the one of them that tools are pointed at.
	trustBundle string
}

// NetworkPath is where the shim puts the network namespace that leads only to
// the gateway.
func NetworkPath(bundle string) string { return path.Join(bundle, WorkDir, "network") }

// grantEgress must follow the rules that add mounts, whose files it edits.
func grantEgress(h *hardening) {
	policy := h.egressPolicy()
	h.keepSecretsOutside()
	if len(policy.Allow) == 0 {
		return
	}
	if !slices.Contains(h.Profile.Syscalls.Groups, seccomp.IPSockets) {
		h.refuse(wire.RuleEgress, "hosts are allowed, but the profile denies IP sockets",
			`use another profile, or add "@ip-sockets" to syscalls.allow`)
	}
	h.result.Egress = &Egress{Policy: policy}
	h.changed(wire.RuleEgress, "opened %s through the gateway", listOf(policy.Allow))
	for i, namespace := range h.out.Linux.Namespaces {
		if namespace.Type == specs.NetworkNamespace && h.result.Role != PodMember {
			h.out.Linux.Namespaces[i].Path = NetworkPath(h.Bundle)
		}
	}
	if h.result.Role == Pause {
		h.findPodNetwork()
		return
	}
	h.replaceFile(resolvConf, resolvConf, func([]byte) []byte { return []byte("nameserver " + GatewayAddress + "\n") })
	if len(policy.Hosts) > 0 {
		h.trustGateway()
	}
}

func (h *hardening) egressPolicy() profiles.Egress {
	asked := h.Profile.Egress.Allow
	text, annotated := h.in.Annotations[wire.AnnotationEgress]
	if annotated {
		asked = h.readEgressAnnotation(text)
	}
	policy, beyond := h.Profile.Egress.Grant(asked)
	if len(beyond) > 0 {
		h.refuse(wire.RuleEgress, wire.AnnotationEgress+" asks for "+listOf(beyond)+", which the profile does not offer",
			"remove that, or have the administrator add it to egress.may_request")
	}
	if h.Sandbox == nil {
		return policy
	}
	if annotated && len(beyond) == 0 && !slices.Equal(policy.Allow, h.Sandbox.Egress.Allow) {
		h.refuse(wire.RuleEgress, "the container asks for other hosts than its pod has",
			"all containers of a pod share one network; set the annotation when the pod is made")
	}
	return h.Sandbox.Egress
}

func (h *hardening) readEgressAnnotation(text string) (asked []profiles.Destination) {
	entries := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(entries) == 1 && strings.EqualFold(entries[0], "none") {
		return nil
	}
	for _, entry := range entries {
		more, err := h.Config.Egress.Expand(entry)
		if fault, ok := errors.AsType[*fault.Error](err); ok {
			h.refuse(wire.RuleEgress, wire.AnnotationEgress+": "+fault.Cause, fault.Hint)
			return nil
		}
		if asked = append(asked, more...); len(asked) > maxEgressEntries {
			h.refuse(wire.RuleEgress, fmt.Sprintf("%s names more than %d hosts", wire.AnnotationEgress, maxEgressEntries), "use *.domain for several of them")
			return nil
		}
	}
	return asked
}

func listOf(destinations []profiles.Destination) string {
	const most = 8
	var names []string
	for _, d := range destinations[:min(most, len(destinations))] {
		names = append(names, d.String())
	}
	if len(destinations) > most {
		names = append(names, fmt.Sprintf("and %d more", len(destinations)-most))
	}
	return strings.Join(names, ", ")
}

// keepSecretsOutside refuses a mount that would show a secret, of whichever profile.
func (h *hardening) keepSecretsOutside() {
	if len(h.result.Binds) == 0 {
		return
	}
	for _, file := range h.Config.SecretFiles(h.Profile) {
		secret, _ := h.followLinks(file) // it may be written later
		for _, bind := range h.result.Binds {
			if bind.Stack == nil && h.holds(bind.Source, secret) {
				h.refuse(wire.RuleEgress, "the mount of "+bind.Source.Path+" would show the secret "+file, "keep secrets outside the folders that sandboxes mount")
			}
		}
	}
}

// findPodNetwork never falls back on the node's, where no NetworkPolicy applies.
func (h *hardening) findPodNetwork() {
	egress := h.result.Egress
	egress.PodNetwork, _ = h.namespace(specs.NetworkNamespace)
	err := errors.New("it has none")
	if i := slices.IndexFunc(h.in.Mounts, func(m specs.Mount) bool { return path.Clean(m.Destination) == resolvConf }); i >= 0 {
		egress.PodResolvConf, err = h.Host.ReadFile(h.in.Mounts[i].Source)
	}
	switch {
	case egress.PodNetwork == "":
		h.refuse(wire.RuleEgress, "the pod has no network of its own to get out through", "remove hostNetwork, and check the node's CNI")
	case err != nil:
		h.refuse(wire.RuleEgress, "cannot read the pod's resolv.conf: "+err.Error(), "start the pod again")
	}
}

// replaceFile is generateAs, but also replaces the engine's copy of the file. It
// returns the index in Files, or -1 if the caller mounted something there.
func (h *hardening) replaceFile(name, place string, edit func(old []byte) []byte) int {
	destination, ok := h.resolveDestination(place)
	if !ok {
		return -1
	}
	find := func() int {
		return slices.IndexFunc(h.result.Files, func(f File) bool {
			return slices.ContainsFunc(h.out.Mounts, func(m specs.Mount) bool { return m.Source == f.Path && m.Destination == destination })
		})
	}
	if i := find(); i >= 0 {
		h.result.Files[i].Content = edit(h.result.Files[i].Content)
		return i
	}
	h.generateAs(wire.RuleEgress, name, place, edit)
	return find()
}

// SystemBundles lists where distributions keep their authorities.
func SystemBundles() []string {
	return []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	}
}

// trustVariables reach the tools that carry authorities of their own.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS",
	"DENO_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// trustGateway prepares the image's bundle, and each that its environment
// names, to hold the sandbox's authority too.
func (h *hardening) trustGateway() {
	egress, systemBundles := h.result.Egress, SystemBundles()
	inImage := func(place string) bool {
		resolved, err := h.Host.ResolveInImage(place)
		if err == nil {
			_, err = h.Host.ReadImageFile(resolved)
		}
		// Left alone rather than refused: a refusal would quote a variable's value.
		reserved := func(dir string) bool { return within(dir, place) || within(dir, resolved) }
		return err == nil && path.IsAbs(place) && !slices.ContainsFunc([]string{"/proc", "/sys", "/dev"}, reserved)
	}
	// Most variables replace a tool's own list, so the bundle must not be empty.
	orHosts := func(bundle []byte) []byte {
		for _, place := range systemBundles {
			if file, err := h.Host.Stat(place); err == nil && len(bundle) == 0 {
				bundle, _ = h.Host.ReadFile(file.Path)
			}
		}
		return bundle
	}
	egress.trustBundle = systemBundles[max(0, slices.IndexFunc(systemBundles, inImage))]
	extend := func(name, place string) {
		if i := h.replaceFile(name, place, orHosts); i >= 0 && !slices.Contains(egress.TrustFiles, i) {
			egress.TrustFiles = append(egress.TrustFiles, i)
		}
	}
	extend(egress.trustBundle, egress.trustBundle)
	for _, variable := range trustVariables {
		if place := environment(h.in.Process.Env).get(variable); place != "" && inImage(place) {
			extend("bundle at $"+variable, place)
		}
	}
}

// secretPlaceholder is all that a sandbox holds of a secret.
const secretPlaceholder = "bellglass-placeholder"

// prepare sets the environment of a process. e may be nil.
func (e *Egress) prepare(env *environment) {
	if e == nil || e.trustBundle == "" {
		return
	}
	for _, name := range trustVariables {
		env.setDefault(name, e.trustBundle)
	}
	for _, host := range slices.Sorted(maps.Keys(e.Policy.Hosts)) {
		for _, secret := range e.Policy.Hosts[host].Secrets {
			if secret.Env != "" {
				env.set(secret.Env, secretPlaceholder)
			}
		}
	}
}
