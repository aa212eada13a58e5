# A plain Prometheus rules file. The chart installs it with prometheusRule.enabled.
# Nothing here is critical: without fluxhook, Flux still deploys at each object's own interval.
groups:
  - name: fluxhook
    rules:
      - alert: FluxhookDown
        expr: absent(fluxhook_queue_depth)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No fluxhook replica is being scraped.
          description:
            Pushes may be waiting for Flux's interval. Check the pods and the network policy.

      - alert: FluxhookWatchBroken
        expr: fluxhook_watch_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: fluxhook cannot watch {{ $labels.kind }} objects.
          description:
            Its view of the cluster is stale. The log names the missing CRD or permission.

      - alert: FluxhookReloadFailed
        expr: fluxhook_config_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: fluxhook could not reload its {{ $labels.part }}.
          description:
            The last good version is in force, but a new pod would not start. The log has the cause.

      # A failed patch is retried, so a lasting fault keeps this counter rising.
      - alert: FluxhookPatchesFailing
        expr: increase(fluxhook_patches_total{result!="ok"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: fluxhook cannot annotate {{ $labels.kind }} objects ({{ $labels.result }}).
          description: Flux is not hearing of some pushes. Run fluxhook check in the pod.

      # Two are let pass: a restart, or someone trying the address by hand.
      - alert: FluxhookNoticesRefused
        expr: increase(fluxhook_requests_total{result=~"unauthorized|forbidden|too-large|unavailable"}[30m]) > 2.5
        labels: {severity: warning}
        annotations:
          summary:
            fluxhook is refusing notices from sender {{ $labels.sender }} ({{ $labels.result }}).
          description: Git servers do not retry. The log has the reason for each refusal.

      # The series exists only while the config has `statuses`.
      - alert: FluxhookStatusesFailing
        expr: fluxhook_forge_healthy == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: fluxhook cannot write commit statuses to {{ $labels.host }}.
          description:
            The status page and the log have the cause, and the permission that the token needs.

      - alert: FluxhookPushNotApplied
        expr: increase(fluxhook_outcomes_total{outcome=~"failed|timeout"}[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: A push was not applied ({{ $labels.outcome }}).
          description: The status page on the admin port names the object and has Flux's message.
