apiVersion: v2
name: fluxhook
description: A webhook bridge for Flux CD that makes a git push deploy at once
type: application
version: 0.3.0
appVersion: "0.3.0"
keywords: [flux, gitops, webhook, soft-serve]
