# 3: attributes[0]: period and stale need a provider
attributes:
  - {class: GlobusHost, attribute: cpuLoad1, scope: process, stale: 5}
