{{/* A cluster has one handler named bellglass, so names do not carry the release's. */}}
{{- define "bellglass.labels" -}}
labels:
  app.kubernetes.io/name: bellglass
{{- end }}

{{- define "bellglass.image" -}}
{{ required "set image to the installer's image in your registry; `make push-image IMAGE=...` builds and pushes it" .Values.image | quote }}
{{- end }}

{{/* The pods, and the things that make pods, that admission looks at. */}}
{{- define "bellglass.podScope" -}}
matchConstraints:
  resourceRules:
    # Not every update of a pod: one that predates the policy must stay deletable.
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers]}
    - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets, replicasets]}
    - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
matchConditions:
  - name: new-or-changed-pod
    expression: >-
      oldObject == null || request.kind.kind == 'Pod' ||
      (request.kind.kind == 'CronJob'
        ? dyn(object).spec.jobTemplate != dyn(oldObject).spec.jobTemplate
        : dyn(object).spec.template != dyn(oldObject).spec.template)
variables:
  - name: pod
    expression: >-
      request.kind.kind == 'Pod' ? dyn(object) :
      request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template : dyn(object).spec.template
  - name: containers
    expression: >-
      variables.pod.spec.?containers.orValue([]) + variables.pod.spec.?initContainers.orValue([]) +
      variables.pod.spec.?ephemeralContainers.orValue([])
  # For each container, the probes and hooks that it has.
  - name: handlers
    expression: >-
      variables.containers.map(c,
        [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe, ?c.?lifecycle.?postStart, ?c.?lifecycle.?preStop])
{{- end }}

{{- define "bellglass.enforcedNamespaces" -}}
matchResources:
  namespaceSelector:
    matchLabels:
      bellglass.io/enforce: "true"
{{- end }}
