# Commit statuses, on a forge with a private CA and behind a proxy.
config:
  cluster: production
  pageUrl: https://fluxhook.internal.example.com
  oldFailures: warn
  senders:
    default: {repositories: ["team-a/*"], others: ignore}
  statuses:
    - host: git.example.com
      type: gitea
      url: https://git.example.com
      token: gitea
      repositories: ["team-a/*"]
      namespaces: ["team-a-*"]
      details: false
tokens: {existingSecret: forge-tokens}
caCertificates: {configMap: private-ca}
extraEnv:
  - {name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}
  - {name: NO_PROXY, value: .internal.example.com}
