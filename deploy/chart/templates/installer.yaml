apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bellglass-installer
  namespace: {{ .Release.Namespace }}
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bellglass
      app.kubernetes.io/component: installer
  {{- if eq .Values.action "uninstall" }}
  # Every node stops taking sandboxed pods at once, and then waits for its own.
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 100%
  {{- end }}
  template:
    metadata:
      {{- include "bellglass.labels" . | nindent 6 }}
        app.kubernetes.io/component: installer
      annotations:
        # New settings roll out one node at a time, and stop at the first failure.
        bellglass.io/settings-checksum: {{ list .Values.config .Values.profiles | toJson | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9440"
    spec:
      serviceAccountName: bellglass-installer
      # To find containerd's process, and to reach systemd.
      hostPID: true
      # Long enough to undo an interrupted install.
      terminationGracePeriodSeconds: 180
      {{- with .Values.installer.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.installer.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: installer
          image: {{ include "bellglass.image" . }}
          args:
            - node-agent
            - {{ .Values.action }}
            - --host-root=/host
            {{- if eq .Values.action "install" }}
            - --settings=/settings
            - --check
            - --require-handler
            {{- end }}
            {{- range .Values.installer.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9440
          # The port opens when the work is done.
          readinessProbe:
            tcpSocket:
              port: 9440
            periodSeconds: 2
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: host
              mountPath: /host
              # Otherwise this pod would pin other pods' volumes after they are unmounted.
              mountPropagation: HostToContainer
            - name: settings
              mountPath: /settings
              readOnly: true
      volumes:
        - name: host
          hostPath:
            path: /
            type: Directory
        - name: settings
          configMap:
            name: bellglass
            items:
              - key: config.toml
                path: config.toml
              {{- range $name, $_ := .Values.profiles }}
              - key: profile.{{ $name }}.toml
                path: profiles/{{ $name }}.toml
              {{- end }}
