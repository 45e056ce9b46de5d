{{/*
What admission needs to know of the config and the profiles, as JSON. It follows
package profiles; test/kube/policy_test.go holds the two together.

  choices      by namespace ("" for any other): the profiles allowed, the default first
  readOnly     "PROFILE:PATH/" for each read-only entry of mounts.allow
  writable     the same for each writable one
  keepsTokens  the profiles with mounts.keep_tokens
*/}}
{{- define "bellglass.settings" -}}
{{- $builtins := list "default" "strict" "single-program" }}
{{- $config := include "bellglass.parse" (list $ "config" .Values.config) | fromJson }}

{{- $choices := dict }}
{{- range $namespace, $own := merge (dict "" dict) (get $config "namespaces" | default dict) }}
  {{- $choice := pick $config "default_profile" "allowed_profiles" }}
  {{- if hasKey $own "default_profile" }}
    {{- $choice = $own }}
  {{- else if hasKey $own "allowed_profiles" }}
    {{- $_ := set $choice "allowed_profiles" $own.allowed_profiles }}
  {{- end }}
  {{- $names := list }}
  {{- range prepend ($choice.allowed_profiles | default list) ($choice.default_profile | default "default") }}
    {{- $names = append $names (lower (trim .)) }}
  {{- end }}
  {{- $_ := set $choices (replace "_" "-" $namespace) (empty $choice | ternary $builtins (uniq $names)) }}
{{- end }}

{{- $profiles := dict }}
{{- range $name, $text := .Values.profiles }}
  {{- $_ := set $profiles $name (include "bellglass.parse" (list $ (print "profiles." $name) $text) | fromJson) }}
{{- end }}

{{- $readOnly := list }}
{{- $writable := list }}
{{- $keepsTokens := list }}
{{- range $name := concat $builtins (keys $profiles | sortAlpha) }}
  {{- /* From the farthest ancestor to the config: a later file overrides. */}}
  {{- $files := list $config }}
  {{- $next := $name }}
  {{- range until (len $profiles) }}
    {{- with get $profiles $next }}
      {{- $files = prepend $files . }}
      {{- $next = .extends | default "default" | trim | lower }}
    {{- end }}
  {{- end }}
  {{- $paths := dict }}
  {{- $tokens := false }}
  {{- range $files }}
    {{- $tokens = dig "mounts" "keep_tokens" $tokens . }}
    {{- range dig "mounts" "allow" list . }}
      {{- $entry := kindIs "string" . | ternary (dict "path" .) . }}
      {{- $_ := set $paths (print $name ":" (clean $entry.path | trimSuffix "/") "/") ($entry.writable | default false) }}
    {{- end }}
  {{- end }}
  {{- range $entry, $isWritable := $paths }}
    {{- if $isWritable }}{{ $writable = append $writable $entry }}{{ else }}{{ $readOnly = append $readOnly $entry }}{{ end }}
  {{- end }}
  {{- if $tokens }}{{ $keepsTokens = append $keepsTokens $name }}{{ end }}
{{- end }}
{{- dict "choices" $choices "readOnly" $readOnly "writable" $writable "keepsTokens" $keepsTokens | toJson }}
{{- end }}

{{/* Takes the top context, a value's name and its TOML text, and gives JSON. */}}
{{- define "bellglass.parse" -}}
{{- $helm := (first .).Capabilities.HelmVersion.Version }}
{{- if semverCompare "<3.17.0-0" $helm }}
  {{- fail (printf "this chart needs Helm 3.17 or later, and this is %s: upgrade Helm, or apply deploy/manifests" $helm) }}
{{- end }}
{{- /* In tpl, or an older Helm would stop at the unknown function before it came to the check. */}}
{{- $parsed := tpl "{{ fromToml .text | toJson }}" (dict "text" (last . | trimPrefix "\ufeff")) | fromJson }}
{{- with $parsed.Error }}{{ fail (printf "the value %s is not valid TOML: %s" (index $ 1) .) }}{{ end }}
{{- include "bellglass.foldKeys" $parsed }}
{{- toJson $parsed }}
{{- end }}

{{/* Respells keys in place, since the shim reads Keep-Tokens as keep_tokens. */}}
{{- define "bellglass.foldKeys" -}}
{{- if kindIs "map" . }}
  {{- range $key := keys . }}
    {{- $value := get $ $key }}
    {{- include "bellglass.foldKeys" $value }}
    {{- $_ := set (unset $ $key) (trim $key | lower | replace "-" "_") $value }}
  {{- end }}
{{- else if kindIs "slice" . }}
  {{- range . }}{{ include "bellglass.foldKeys" . }}{{ end }}
{{- end }}
{{- end }}
