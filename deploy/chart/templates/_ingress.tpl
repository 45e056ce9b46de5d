{{/*
The [ingress] table of each profile that offers ports, as JSON:
{PROFILE: {ports: [[FIRST, LAST], ...], default_ports: [...]}}.
*/}}
{{- define "bellglass.ingress" -}}
{{- $profiles := dict }}
{{- range $name, $text := .Values.profiles }}
  {{- $_ := set $profiles $name (include "bellglass.parse" (list $ (print "profiles." $name) $text) | fromJson) }}
{{- end }}
{{- $result := dict }}
{{- range $name, $_ := $profiles }}
  {{- /* The nearest file with a key decides, and no default outlives a new list of ports. */}}
  {{- $table := dict }}
  {{- $next := $name }}
  {{- range until (len $profiles) }}
    {{- with get $profiles $next }}
      {{- range $key, $entries := hasKey $table "ports" | ternary dict (.ingress | default dict) }}
        {{- if not (hasKey $table $key) }}{{ $_ := set $table $key $entries }}{{ end }}
      {{- end }}
      {{- $next = .extends | default "default" | trim | lower }}
    {{- end }}
  {{- end }}
  {{- $lists := dict }}
  {{- range $key := list "ports" "default_ports" }}
    {{- $ranges := list }}
    {{- range get $table $key | default list }}
      {{- $ends := regexFindAll "[0-9]+" (toString .) 2 }}
      {{- if not $ends }}{{ fail (printf "the value profiles.%s has %v in ingress.%s, which is not a port" $name . $key) }}{{ end }}
      {{- $ranges = append $ranges (list (first $ends | atoi) (last $ends | atoi)) }}
    {{- end }}
    {{- $_ := set $lists $key $ranges }}
  {{- end }}
  {{- if $lists.ports }}{{ $_ := set $result $name $lists }}{{ end }}
{{- end }}
{{- toJson $result }}
{{- end }}

{{/* Admission's variables for what a namespace's pods may pick. */}}
{{- define "bellglass.choiceVariables" -}}
# By namespace, the profiles that a pod may pick; the first is the default.
- name: choices
  expression: {{ (include "bellglass.settings" . | fromJson).choices | toJson | toJson }}
- name: allowed
  expression: "variables.choices[request.namespace in variables.choices ? request.namespace : '']"
# By profile, its lists of ports, each as [FIRST, LAST].
- name: ingress
  expression: {{ printf "dyn(%s)" (include "bellglass.ingress" .) | toJson }}
{{- end }}

{{/* Those, and the variables for what a pod has picked. They follow bellglass.podScope. */}}
{{- define "bellglass.pickVariables" -}}
{{ include "bellglass.choiceVariables" . }}
- name: annotations
  expression: variables.pod.?metadata.?annotations.orValue({})
- name: requested
  expression: string(variables.annotations[?'io.bellglass.profile'].orValue('')).trim().lowerAscii()
- name: profile
  expression: "variables.requested == '' ? variables.allowed[0] : variables.requested"
- name: offeredPorts
  expression: "variables.profile in variables.ingress ? variables.ingress[variables.profile].ports : []"
- name: portEntries
  expression: string(variables.annotations[?'io.bellglass.ports'].orValue('')).lowerAscii().findAll('[^,[:space:]]+')
- name: askedPorts
  expression: >-
    variables.portEntries.filter(e, e.matches('^[0-9]{1,9}(-[0-9]{1,9})?(/tcp)?$')).map(e, e.findAll('[0-9]+')).map(ends,
      [int(ends[0]), int(ends[size(ends) - 1])])
{{- end }}
