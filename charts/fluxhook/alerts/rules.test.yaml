# promtool test rules charts/fluxhook/alerts/rules.test.yaml
rule_files: [rules.yaml]
tests:
  - name: a healthy bridge with brief faults is silent
    interval: 1m
    input_series:
      - {series: fluxhook_queue_depth, values: 0x40}
      - {series: 'fluxhook_watch_healthy{kind="GitRepository"}', values: 1x5 0x2 1x31}
      - {series: 'fluxhook_forge_healthy{host="git.example.com"}', values: 1x5 0x7 1x26}
      - {series: 'fluxhook_config_healthy{part="keys"}', values: 1x5 0x2 1x31}
      - {series: 'fluxhook_patches_total{kind="GitRepository",result="ok"}', values: 0+5x40}
      - {series: 'fluxhook_patches_total{kind="GitRepository",result="error"}', values: 0x5 4x34}
      - {series: 'fluxhook_requests_total{sender="ci",result="ignored"}', values: 0+5x40}
      - {series: 'fluxhook_requests_total{sender="none",result="unauthorized"}', values: 0x5 2x34}
      - {series: 'fluxhook_outcomes_total{outcome="superseded"}', values: 0+1x40}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: the last replica is gone
    interval: 1m
    input_series:
      - {series: fluxhook_queue_depth, values: 0x5 stale}
    alert_rule_test:
      - {alertname: FluxhookDown, eval_time: 10m, exp_alerts: []}
      - alertname: FluxhookDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No fluxhook replica is being scraped.
              description:
                Pushes may be waiting for Flux's interval. Check the pods and the network policy.

  - name: lasting faults name their part
    interval: 1m
    input_series:
      - {series: 'fluxhook_watch_healthy{kind="Kustomization"}', values: 0x15}
      - {series: 'fluxhook_config_healthy{part="config"}', values: 0x15}
      - {series: 'fluxhook_patches_total{kind="GitRepository",result="forbidden"}', values: 0+2x15}
    alert_rule_test:
      - alertname: FluxhookWatchBroken
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Kustomization}
            exp_annotations:
              summary: fluxhook cannot watch Kustomization objects.
              description:
                Its view of the cluster is stale. The log names the missing CRD or permission.
      - alertname: FluxhookReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, part: config}
            exp_annotations:
              summary: fluxhook could not reload its config.
              description:
                The last good version is in force, but a new pod would not start. The log has the cause.
      - alertname: FluxhookPatchesFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, kind: GitRepository, result: forbidden}
            exp_annotations:
              summary: fluxhook cannot annotate GitRepository objects (forbidden).
              description: Flux is not hearing of some pushes. Run fluxhook check in the pod.

  - name: a git server sends three notices with a retired key
    interval: 1m
    input_series:
      - series: 'fluxhook_requests_total{sender="none",result="unauthorized"}'
        values: 0x30 1 2 3x40
    alert_rule_test:
      - {alertname: FluxhookNoticesRefused, eval_time: 32m, exp_alerts: []}
      - alertname: FluxhookNoticesRefused
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: warning, sender: none, result: unauthorized}
            exp_annotations:
              summary: fluxhook is refusing notices from sender none (unauthorized).
              description: Git servers do not retry. The log has the reason for each refusal.
      - {alertname: FluxhookNoticesRefused, eval_time: 70m, exp_alerts: []}

  - name: a forge refuses its token
    interval: 1m
    input_series:
      - {series: 'fluxhook_forge_healthy{host="git.example.com"}', values: 1x4 0x15}
    alert_rule_test:
      - {alertname: FluxhookStatusesFailing, eval_time: 14m, exp_alerts: []}
      - alertname: FluxhookStatusesFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, host: git.example.com}
            exp_annotations:
              summary: fluxhook cannot write commit statuses to git.example.com.
              description:
                The status page and the log have the cause, and the permission that the token needs.

  - name: one failed push fires and then clears
    interval: 1m
    input_series:
      - {series: 'fluxhook_outcomes_total{outcome="failed"}', values: 0x5 1x30}
    alert_rule_test:
      - alertname: FluxhookPushNotApplied
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: info, outcome: failed}
            exp_annotations:
              summary: A push was not applied (failed).
              description:
                The status page on the admin port names the object and has Flux's message.
      - {alertname: FluxhookPushNotApplied, eval_time: 25m, exp_alerts: []}
